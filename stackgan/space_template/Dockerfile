FROM python:3.15-slim

# A Space runs its container as uid 1000.
RUN useradd --create-home --uid 1000 user && install --directory --owner user /app
WORKDIR /app

# PyPI's torch for Linux depends on gigabytes of CUDA libraries, so install the CPU build first.
RUN pip install --no-cache-dir torch torchvision --index-url https://download.pytorch.org/whl/cpu
COPY requirements.txt .
RUN pip install --no-cache-dir -r requirements.txt

COPY --chown=user . .
USER user
ENV GRADIO_SERVER_NAME=0.0.0.0 GRADIO_SERVER_PORT=7860 PYTHONUNBUFFERED=1
EXPOSE 7860
# The exec form delivers SIGTERM to the app, which then syncs its votes.
CMD ["python", "app.py"]
