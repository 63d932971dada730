from pydantic import BaseModel, ConfigDict


class Model(BaseModel):
    # Building every validator at import would take longer than diagnosing a small log.
    model_config = ConfigDict(defer_build=True)
