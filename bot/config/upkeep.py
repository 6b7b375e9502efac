from storage.settings import Table


class Retention(Table):
    pass
