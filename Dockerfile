# Any image with glibc 2.28 or later and `python3` 3.11 or later, with its venv module.
ARG BASE_IMAGE=docker.io/library/python:3.11-slim

# Every dependency has wheels, so this stage installs for any target on the builder's own CPU, with no emulator.
FROM --platform=$BUILDPLATFORM $BASE_IMAGE AS build
ARG TARGETARCH
WORKDIR /source
COPY requirements requirements
# The optional secret `ca` is a CA bundle, for networks that intercept TLS.
RUN --mount=type=secret,id=ca \
    if [ -s /run/secrets/ca ]; then export SSL_CERT_FILE=/run/secrets/ca PIP_CERT=/run/secrets/ca; fi \
    && python3 -m venv /tools \
    && /tools/bin/pip install --no-cache-dir --constraint requirements/dev.txt uv hatchling \
    && python3 -m venv --without-pip /opt/nodecpu \
    && machine=$(echo "$TARGETARCH" | sed 's/amd64/x86_64/; s/arm64/aarch64/') \
    && /tools/bin/uv pip install --python /opt/nodecpu --python-platform "$machine-manylinux_2_28" \
       --no-cache --no-deps --only-binary :all: --requirement requirements/image.txt
COPY . .
# The root file system is read-only at run time and Python's own image has no bytecode, so all of it is made here.
RUN /tools/bin/hatchling build --target wheel \
    && /tools/bin/uv pip install --python /opt/nodecpu --no-cache --no-deps dist/*.whl \
    && PYTHONPYCACHEPREFIX=/opt/nodecpu/bytecode python3 -m compileall -q -f --invalidation-mode checked-hash \
       -x '/(test|tests|lib2to3|idlelib|pip|setuptools)/' /opt/nodecpu/lib \
       "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"

# Without the platform, older versions of buildah would keep that of the stage above.
FROM --platform=$TARGETPLATFORM $BASE_IMAGE
COPY --from=build /opt/nodecpu /opt/nodecpu
ENV PATH=/opt/nodecpu/bin:/usr/local/bin:/usr/bin:/bin PYTHONPYCACHEPREFIX=/opt/nodecpu/bytecode PYTHONUNBUFFERED=1
USER 65532:65532
CMD ["nodecpu", "inspect"]
