site_name: pinnc
theme:
  name: readthedocs
  highlightjs: false
markdown_extensions:
  - codehilite: # Pygments finds the `pinn` lexer through pinnc's entry point
      guess_lang: false
      noclasses: true
validation:
  anchors: warn
nav:
  - index.md
  - Learn: [tutorial.md, gallery.md, how-to.md, parts.md, complex.md, modes.md, unbounded.md, fits.md, inverse.md, laws.md, experiments.md, control.md, deepxde.md]
  - Look up: [language.md, data.md, shapes.md, commands.md, python.md, settings.md, convergence.md, pictures.md, run-folder.md, devices.md]
  - Understand: [methods.md, performance.md, architecture.md]
