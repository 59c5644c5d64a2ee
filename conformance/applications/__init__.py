"""Real applications, each driven at a size for a CPU driver and at one for a GPU.

Run one as `python -m conformance.applications.NAME --size cpu|gpu [--scale FACTOR]`. It fails if its work did
not go through OpenCL, and otherwise prints:

    device NAME
    result NAME VALUE               must be the same in every run on that device
    result NAME VALUE +- TOLERANCE  for what the application does not repeat exactly
    seconds WALL-TIME               without the start of the interpreter and its imports
"""
