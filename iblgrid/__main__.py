from iblgrid.cli import app

app(prog_name="iblgrid")
