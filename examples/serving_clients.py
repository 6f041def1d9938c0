"""Asks TF Serving for translations, over REST or gRPC. gRPC needs tensorflow-serving-api.

python examples/serving_clients.py rest localhost:8501 en_de "A dog runs."
"""

import argparse
import json
import urllib.request
from typing import Any


def over_rest(address: str, model: str, texts: list[str]) -> list[str]:
    body = json.dumps({"inputs": {"text": texts}}).encode()
    url = f"http://{address}/v1/models/{model}:predict"
    with urllib.request.urlopen(url, body, timeout=60) as response:
        outputs = json.load(response)["outputs"]
    return checked(outputs["text"], outputs["status"])


def grpc_request(model: str, texts: list[str]) -> Any:
    from tensorflow.core.framework.types_pb2 import DT_STRING
    from tensorflow_serving.apis.predict_pb2 import PredictRequest

    request = PredictRequest(model_spec={"name": model, "signature_name": "serving_default"})
    tensor = request.inputs["text"]
    tensor.dtype = DT_STRING
    tensor.tensor_shape.dim.add(size=len(texts))
    tensor.string_val.extend(text.encode() for text in texts)
    return request


def over_grpc(address: str, model: str, texts: list[str]) -> list[str]:
    import grpc
    from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

    with grpc.insecure_channel(address) as channel:
        outputs = PredictionServiceStub(channel).Predict(grpc_request(model, texts), 60).outputs
    found, status = (
        [each.decode() for each in outputs[key].string_val] for key in ("text", "status")
    )
    return checked(found, status)


def checked(texts: list[str], status: list[str]) -> list[str]:
    """A refused text does not fail its request, so a client has to look."""
    for index, each in enumerate(status):
        if each not in ("ok", "empty"):
            raise ValueError(f"text {index} was refused: {each}")
    return texts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("protocol", choices=("rest", "grpc"))
    parser.add_argument("address")
    parser.add_argument("model")
    parser.add_argument("texts", nargs="+")
    args = parser.parse_args()
    ask = over_rest if args.protocol == "rest" else over_grpc
    print(*ask(args.address, args.model, args.texts), sep="\n")
