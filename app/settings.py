"""Settings, each read from the environment variable LOANLEAF_<NAME>."""

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from app.errors import InvalidError


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="LOANLEAF_", env_ignore_empty=True, frozen=True)

    database_url: SecretStr = SecretStr("sqlite:///loanleaf.db")
    admin_key: SecretStr | None = Field(None, min_length=16)
    root_path: str = Field("", pattern=r"^(/[\w.~-]+)*$")
    access_log: bool = True

    max_upload_bytes: int = Field(512 * 2**20, gt=0)
    # A prediction's id has six hex digits for its row.
    max_rows: int = Field(5_000_000, gt=0, lt=16**6)
    max_columns: int = Field(2_000, gt=0)

    model_cache_mb: int = Field(512, gt=0)
    log_queue_rows: int = Field(50_000, gt=0)
    idempotency_hours: float = Field(24, gt=0)

    job_slots: int = Field(2, gt=0)
    job_attempts: int = Field(3, gt=0)
    job_lease_seconds: float = Field(15, ge=1)


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        # Pydantic's own message would print the value, which may be a secret.
        faults = (f"LOANLEAF_{str(fault['loc'][0]).upper()}: {fault['msg']}" for fault in error.errors())
        raise InvalidError("invalid_settings", "; ".join(faults)) from None
