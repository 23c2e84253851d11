# docker build -t cgilightning .
# docker build -t cgilightning:cuda --build-arg COMPUTE=cu130 .
ARG BASE=docker.io/library/python:3.11-slim-bookworm

# A stage of its own, so that an edit elsewhere in pyproject.toml reinstalls nothing.
FROM ${BASE} AS requirements
COPY pyproject.toml /
RUN python -c "import sys, tomllib; \
print(*tomllib.load(sys.stdin.buffer)['project']['dependencies'], sep='\n')" \
    < /pyproject.toml > /requirements.txt

FROM ${BASE} AS wheel
COPY . /source
RUN python -m venv /builder && /builder/bin/pip wheel --no-deps --wheel-dir /wheel /source

FROM ${BASE} AS dependencies
# cpu, or one of PyTorch's CUDA builds, which bring their own CUDA libraries.
ARG COMPUTE=cpu
# Numba's threads use the system's OpenMP, and Triton starts a GPU's kernels through a C compiler.
RUN apt-get update && apt-get install --yes --no-install-recommends libgomp1 \
    $([ "${COMPUTE}" = cpu ] || echo gcc libc6-dev) \
    && rm -rf /var/lib/apt/lists/*
ARG TORCH_INDEX=https://download.pytorch.org/whl/${COMPUTE}
ENV PATH=/opt/venv/bin:${PATH}
COPY constraints.txt /opt/cgilightning/
COPY --from=requirements /requirements.txt /opt/cgilightning/
# Only torch comes from its own index, which has few versions of anything else.
RUN python -m venv /opt/venv && cd /opt/cgilightning \
    && pip install --no-cache-dir -c constraints.txt --no-deps --index-url "${TORCH_INDEX}" torch \
    && pip install --no-cache-dir -c constraints.txt -r requirements.txt

FROM dependencies
COPY --from=wheel /wheel /source/examples/toy_treebank.py /opt/cgilightning/
RUN pip install --no-cache-dir --no-deps /opt/cgilightning/*.whl && pip check \
    && useradd --uid 1000 --no-create-home --home-dir /tmp cgilightning \
    && install -d -m 777 /work /var/cache/kernels
# `docker run --user` may name anyone, and anyone can write to these.
ENV HOME=/tmp NUMBA_CACHE_DIR=/var/cache/kernels
WORKDIR /work
USER 1000

# Compile the kernels by using each once: the other presets and commands share these.
# Numba reads only from a cache that it can write to.
RUN set -e; umask 0; HOME=$(mktemp -d); cd; \
    python /opt/cgilightning/toy_treebank.py toy --sentences 200; \
    for preset in guided paper-fast pcfg; do \
        cgilightning train $preset data.train=toy out=$preset trainer.max_steps=2 \
            trainer.accelerator=cpu wandb.mode=disabled; \
        for options in "--decoder viterbi" "--decoder mbr" --json; do \
            cgilightning parse $preset --input toy $options > /dev/null; \
        done; \
        cgilightning surprisal $preset --input toy --entropy --split > /dev/null; \
    done; \
    cgilightning parse guided --input toy --k-best 2 > /dev/null; \
    cgilightning parse guided paper-fast --input toy > /dev/null; \
    cgilightning tsg train toy --out tsg --cycles 1; \
    cgilightning parse tsg --input toy > /dev/null; \
    cd /; rm -r "$HOME"

ENTRYPOINT ["cgilightning"]
CMD ["--help"]
