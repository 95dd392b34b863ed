from urllib.request import urlopen

import setpiece

forgotten = setpiece.up("shop")
with setpiece.up("overdue", {"cents": 7}) as data:
    assert data.variables["cents"] == 7
    assert data.login().headers["Cookie"] not in repr([data, data.login()])
    for alias, reason in [("orders", "the endpoint returned 0"), ("onwer", "are `shop`, `owner`, `clerk`, `orders`")]:
        try:
            raise AssertionError(data.records[alias])
        except KeyError as error:
            assert reason in str(error), error
    assert urlopen(f"{data.base_url}/rows").read() == b"8"
assert urlopen(f"{data.base_url}/rows").read() == b"3"
