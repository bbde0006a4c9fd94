"""All that the API takes and returns, and its operations. As JSON, these are a contract.

`families.py` lists the interfaces, and `operations.py` says how one is declared.
"""
