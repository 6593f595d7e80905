"""A retry may arrive after an upgrade, so the hashes that are stored for a key must not change."""

from sqlalchemy import select

from app.store.tables import idempotency_keys

BODY = '{"application_id": "A1", "applicant": {"z": 1.50, "é": null, "a": "x"}}'
# As 0.2.0 stores it.
REQUEST_HASH = "84ce277259850c44ba871b9f42dcaf4dff1d3e5a5952815d0eef4b6d3ee23dd6"


def test_a_single_applicants_request_hash_is_that_of_earlier_releases(start):
    api = (server := start()).api
    api.train(api.upload("a,y\n" + "x,good\nw,bad\n" * 2), "m", target="y", preset="textbook")
    api.ok("POST", "/v1/models/m/predictions", content=BODY, headers={"Idempotency-Key": "k"})
    with server.database() as connection:
        assert connection.scalars(select(idempotency_keys.c.request_hash)).all() == [REQUEST_HASH]
