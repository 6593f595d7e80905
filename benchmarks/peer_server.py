"""The HTTP peer: hand-written FastAPI routes around ONNX Runtime, with no key, no reasons and no log.

Its arguments are a folder that `peer_models` has filled, and a port.
"""

import gc
import json
import os
import sys
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
import orjson
import uvicorn
from fastapi import FastAPI, Request, Response

CUTOFF = 1 / 6


def create_app(folder: Path) -> FastAPI:
    encoding = json.loads((folder / "encoding.json").read_text())
    medians, codes = encoding["medians"].items(), encoding["codes"].items()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / "model.onnx", options)
    wanted = [session.get_outputs()[-1].name]
    app = FastAPI()

    def answers(applicants: list[dict]) -> list[dict]:
        columns = [
            [median if (value := each[name]) is None else value for each in applicants]
            for name, median in medians
        ]
        columns += [[code[each[name]] for each in applicants] for name, code in codes]
        matrix = np.ascontiguousarray(np.array(columns, np.float32).T)
        return [answer(bad) for bad in session.run(wanted, {"x": matrix})[0][:, -1].tolist()]

    def answer(bad: float) -> dict:
        return {"probability_bad": bad, "decision": "approve" if bad < CUTOFF else "decline"}

    @app.post("/predictions")
    async def predict(request: Request) -> Response:
        applicant = orjson.loads(await request.body())["applicant"]
        row = [median if (value := applicant[name]) is None else value for name, median in medians]
        row += [code[applicant[name]] for name, code in codes]
        bad = session.run(wanted, {"x": np.array([row], np.float32)})[0].item(-1)
        return Response(orjson.dumps(answer(bad)), media_type="application/json")

    @app.post("/predictions/batch")
    async def predict_batch(request: Request) -> Response:
        predictions = answers(orjson.loads(await request.body()))
        return Response(orjson.dumps({"predictions": predictions}), media_type="application/json")

    return app


if __name__ == "__main__":
    application = create_app(Path(sys.argv[1]))
    gc.freeze()
    uvicorn.run(
        application, port=int(sys.argv[2]), access_log=False, proxy_headers=False, server_header=False
    )
