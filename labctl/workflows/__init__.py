"""Every job that a user can ask for, each declared once.

    result = run(Evaluate(model="digits.model", bench="bench.toml", limit=100))

The command line and the window build the same specs, and run them in the same way. The names here
are public, and `__init__.pyi` lists them. Each loads when it is first used.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
