from app.core.monitoring import MIN_PREDICTIONS as MIN_PREDICTIONS
