"""The HTTP peers: hand-written FastAPI routes around ONNX Runtime.

The bare peer has no key, validation, reasons or log. The recording peer checks a key, validates with
Pydantic, and commits each request to SQLite before it answers. The arguments are `bare` or `recording`, a
folder that `peer_models` has filled, and a port. The recording peer's key is in PEER_KEY.
"""

import gc
import hashlib
import io
import json
import os
import sqlite3
import sys
import time
from pathlib import Path
from typing import Literal

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
import orjson
import uvicorn
from fastapi import FastAPI, HTTPException, Request, Response
from pydantic import ValidationError, create_model

CUTOFF = 1 / 6


class Model:
    def __init__(self, folder: Path) -> None:
        encoding = json.loads((folder / "encoding.json").read_text())
        self.medians, self.codes = encoding["medians"].items(), encoding["codes"].items()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(folder / "model.onnx", options)
        self._wanted = [self._session.get_outputs()[-1].name]

    def score_one(self, applicant: dict) -> float:
        row = [median if (value := applicant[name]) is None else value for name, median in self.medians]
        row += [code[applicant[name]] for name, code in self.codes]
        return self._session.run(self._wanted, {"x": np.array([row], np.float32)})[0].item(-1)

    def score_columns(self, columns: list) -> np.ndarray:
        matrix = np.ascontiguousarray(np.array(columns, np.float32).T)
        return self._session.run(self._wanted, {"x": matrix})[0][:, -1]


def answer(bad: float) -> dict:
    return {"probability_bad": bad, "decision": "approve" if bad < CUTOFF else "decline"}


def bare_app(folder: Path) -> FastAPI:
    app, model = FastAPI(), Model(folder)

    @app.post("/predictions")
    async def predict(request: Request) -> Response:
        bad = model.score_one(orjson.loads(await request.body())["applicant"])
        return Response(orjson.dumps(answer(bad)), media_type="application/json")

    @app.post("/predictions/batch")
    async def predict_batch(request: Request) -> Response:
        if request.headers.get("accept") == "text/csv":
            return Response(score_csv(model, await request.body()), media_type="text/csv")
        applicants = orjson.loads(await request.body())
        columns = [
            [median if (value := each[name]) is None else value for each in applicants]
            for name, median in model.medians
        ]
        columns += [[code[each[name]] for each in applicants] for name, code in model.codes]
        predictions = [answer(bad) for bad in model.score_columns(columns).tolist()]
        return Response(orjson.dumps({"predictions": predictions}), media_type="application/json")

    return app


def score_csv(model: Model, body: bytes) -> str:
    import pandas as pd  # here, so that it adds to the memory of this route alone

    frame = pd.read_csv(io.BytesIO(body), dtype={name: object for name, _ in model.codes})
    # Series.fillna and Series.map cost more than this, on so few rows.
    columns = [
        np.where(np.isnan(values := frame[name].to_numpy()), median, values) for name, median in model.medians
    ]
    columns += [[code[value] for value in frame[name].tolist()] for name, code in model.codes]
    bad = model.score_columns(columns)
    decisions = np.where(bad < CUTOFF, "approve", "decline")
    answers = {"application_id": frame["application_id"], "probability_bad": bad, "decision": decisions}
    return pd.DataFrame(answers).to_csv(index=False)


def recording_app(folder: Path) -> FastAPI:
    app, model = FastAPI(), Model(folder)
    key_hashes = {hashlib.sha256(f"Bearer {os.environ['PEER_KEY']}".encode()).digest()}
    fields = {name: (float | None, ...) for name, _ in model.medians}
    fields |= {name: (Literal[tuple(code)], ...) for name, code in model.codes}
    schema = create_model("Body", application_id=str, applicant=create_model("Applicant", **fields))
    # Used on the event loop: with one writer and a quick disk, handing over to a thread only adds time.
    database = sqlite3.connect(folder / "peer.db", isolation_level=None)
    database.executescript(
        """PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA fullfsync=ON;
        CREATE TABLE predictions (
            id INTEGER PRIMARY KEY, idempotency_key TEXT UNIQUE, created_at REAL, application_id TEXT,
            request BLOB, answer BLOB)"""
    )

    @app.post("/predictions")
    async def predict(request: Request) -> Response:
        if hashlib.sha256(request.headers.get("authorization", "").encode()).digest() not in key_hashes:
            raise HTTPException(401)
        body, key = await request.body(), request.headers.get("idempotency-key")
        try:
            sent = schema.model_validate_json(body)
        except ValidationError as error:
            raise HTTPException(422, str(error)) from None
        reply = orjson.dumps(answer(model.score_one(vars(sent.applicant))))
        try:
            row = (key, time.time(), sent.application_id, body, reply)
            database.execute("INSERT INTO predictions VALUES (NULL, ?, ?, ?, ?, ?)", row)
        except sqlite3.IntegrityError:
            first = database.execute("SELECT answer FROM predictions WHERE idempotency_key = ?", [key])
            (reply,) = first.fetchone()
        return Response(reply, media_type="application/json")

    return app


if __name__ == "__main__":
    kind, place, port = sys.argv[1:]
    application = {"bare": bare_app, "recording": recording_app}[kind](Path(place))
    gc.freeze()
    uvicorn.run(application, port=int(port), access_log=False, proxy_headers=False, server_header=False)
