"""The API's refusals, which travel as Status objects."""

from releve.model.types.meta import Fields, Json


class ApiError(Exception):
    def __init__(self, code: int, reason: str, message: str, details: Json | None = None) -> None:
        super().__init__(message)
        self.code, self.reason, self.message, self.details = code, reason, message, details or {}

    @classmethod
    def from_status(cls, status: Fields) -> "ApiError":
        return cls(status.get("code", 500), status.get("reason", ""), status.get("message", ""), status.get("details"))

    def status(self) -> Json:
        return {
            "kind": "Status",
            "apiVersion": "v1",
            "metadata": {},
            "status": "Failure",
            "message": self.message,
            **({"reason": self.reason} if self.reason else {}),
            **({"details": self.details} if self.details else {}),
            "code": self.code,
        }
