# docker build --target cpu -t msdgr .        docker build --target cuda -t msdgr:cuda .
FROM python:3.11-slim-bookworm AS source
RUN pip install --no-cache-dir uv
WORKDIR /source
COPY pyproject.toml requirements.lock README.md LICENSE ./
COPY model model
COPY proto proto
COPY service service

FROM source AS build-cpu
RUN uv venv /opt/msdgr \
    && uv pip install --no-cache --compile-bytecode --python /opt/msdgr -c requirements.lock .

# CUDA's libraries come as wheels, so only the driver has to come from the host.
FROM source AS build-cuda
RUN printf 'onnxruntime\nfaiss-cpu\n' > cpu.txt \
    && grep -v -e '^nvidia-' -e '^cuda-' requirements.lock > pins.txt \
    && uv venv /opt/msdgr \
    && uv pip install --no-cache --compile-bytecode --python /opt/msdgr -c pins.txt --excludes cpu.txt ".[gpu]"

FROM python:3.11-slim-bookworm AS runtime
RUN useradd --uid 10001 --no-create-home --shell /usr/sbin/nologin msdgr \
    && install -d -o msdgr -m 700 /data
ENV PATH=/opt/msdgr/bin:$PATH MSDGR_HOST=0.0.0.0 MSDGR_DATA_DIR=/data
USER 10001
VOLUME /data
EXPOSE 8000 50051
HEALTHCHECK --interval=15s --timeout=12s --start-period=300s CMD ["python", "-m", "msdgr_service.healthcheck"]
ENTRYPOINT ["msdgr"]
CMD ["serve"]

FROM runtime AS cuda
ENV MSDGR_DEVICE=cuda NVIDIA_DRIVER_CAPABILITIES=compute,utility
COPY --from=build-cuda /opt/msdgr /opt/msdgr

FROM runtime AS cpu
COPY --from=build-cpu /opt/msdgr /opt/msdgr
