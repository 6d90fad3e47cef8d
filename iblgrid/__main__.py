from iblgrid.cli import start

start()
