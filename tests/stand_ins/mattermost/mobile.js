// Reads a JSON list of Markdown texts, and prints what the mobile app's own parser shows for each.
const {Parser} = require(process.argv[2]);

function shown(markdown) {
    const walker = new Parser().parse(markdown).walker();
    let text = '';
    for (let step = walker.next(); step; step = walker.next()) {
        const {type, literal} = step.node;
        if (['text', 'code', 'html_inline'].includes(type)) {
            text += literal;
        } else if (step.entering && !['document', 'paragraph', 'link'].includes(type)) {
            text += `⟦${type}⟧`;
        }
    }
    return text;
}

console.log(JSON.stringify(JSON.parse(require('fs').readFileSync(0, 'utf8')).map(shown)));
