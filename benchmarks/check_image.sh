#!/usr/bin/env bash
# Build the CPU image of the last commit with buildah, and train in it. Needs no Docker engine.
#
#   benchmarks/check_image.sh TREEBANK [OPTION OF buildah bud...]
#
# The options can give pip other sources: --volume FILE:/etc/pip.conf, --build-arg TORCH_INDEX=URL.
# BASE_TREE names a Debian tree with Python, to stand in for a base image that cannot be pulled.
# STORAGE_DRIVER=vfs works where overlay does not, and takes tens of gigabytes in TMPDIR.
set -euo pipefail

[[ -f ${1:-} ]] || { echo "usage: $0 TREEBANK [OPTION OF buildah bud...]" >&2; exit 2; }
corpus=$(realpath "$1")
options=("${@:2}")
scratch=$(mktemp -d)
export BUILDAH_ISOLATION=${BUILDAH_ISOLATION:-chroot}

buildah() {
    command buildah --root "$scratch/storage" --runroot "$scratch/state" \
        --storage-driver "${STORAGE_DRIVER:-overlay}" "$@"
}
clean_up() {
    { buildah rm --all; buildah rmi --all --force; } > /dev/null || true
    rm -rf "$scratch"
}
trap clean_up EXIT
fail() { echo "FAILED: $*" >&2; exit 1; }
build() { buildah bud --layers --format docker "${options[@]}" "$@" "$scratch/source"; }
setting() { buildah inspect --type image --format "{{.Docker.Config.$1}}" checked; }

mkdir "$scratch/source"
git -C "$(dirname "$0")/.." archive HEAD | tar -x -C "$scratch/source"
echo WANDB_API_KEY=decoy > "$scratch/source/.env"
if [[ -n ${BASE_TREE:-} ]]; then
    base=$(buildah from scratch)
    buildah add --quiet "$base" "$BASE_TREE" /
    buildah config --env PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$base"
    buildah commit --quiet --rm --format docker "$base" localhost/base
    options+=(--pull-never --build-arg BASE=localhost/base)
fi

echo "== The dependency layer outlives an edit"
build --target dependencies --iidfile "$scratch/before"
echo "# edited" | tee -a "$scratch"/source/{pyproject.toml,cgilightning/errors.py} > /dev/null
build --target dependencies --iidfile "$scratch/after"
cmp "$scratch/before" "$scratch/after" || fail "the dependencies were installed again"

echo "== The image"
WANDB_API_KEY=decoy build --tag checked
[[ $(setting Entrypoint) == "[cgilightning]" ]] || fail "the entry point is $(setting Entrypoint)"
[[ $(setting Env) != *WANDB* ]] || fail "the image sets a W&B variable"

mkdir -m 777 "$scratch/work"
cp "$corpus" "$scratch/work/corpus"
chmod a+r "$scratch/work/corpus"

# Each start has a new container, as with `docker run --rm`, and may compile nothing.
start() {
    local user=$1 container
    shift
    container=$(buildah from --pull-never checked)
    buildah run ${user:+--user "$user"} --volume "$scratch/work:/work" "$container" -- \
        env NUMBA_DEBUG_CACHE=1 ${NUMBA_NUM_THREADS:+NUMBA_NUM_THREADS=$NUMBA_NUM_THREADS} \
        ${OMP_NUM_THREADS:+OMP_NUM_THREADS=$OMP_NUM_THREADS} "$@" > "$scratch/output"
    buildah rm "$container" > /dev/null
    grep -v '^\[cache\]' "$scratch/output" | sed -n 1,20p | cut -c 1-100 || true
    if grep '^\[cache\] data saved' "$scratch/output"; then fail "$* compiled kernels"; fi
}
with_kernels() {
    start "$@"
    grep -q '^\[cache\] data loaded' "$scratch/output" || fail "${*:2} loaded no kernel"
}

start "" sh -ec 'test "$(id -u)" != 0; test ! -w /opt/venv; test -z "$(find / -xdev -name .env 2> /dev/null)"'

echo "== Training as the image's user"
with_kernels "" cgilightning train data.train=corpus out=run
[[ -s $scratch/work/run/metrics.json ]] || fail "the run has no metrics"
compgen -G "$scratch/work/run/wandb/offline-run-*" > /dev/null || fail "W&B logged nothing"

echo "== Later starts, as a user whom the image does not list"
stranger=54321:54321
printf 'good\tbad\nthe dog is here .\tthe dog are here .\n' > "$scratch/work/pairs.tsv"
echo "the zorp is here ." > "$scratch/work/sentence"
chmod a+r "$scratch"/work/{pairs.tsv,sentence}
with_kernels $stranger cgilightning parse run --input corpus
with_kernels $stranger cgilightning parse run --input corpus --keep-brackets
with_kernels $stranger cgilightning surprisal run --input corpus
with_kernels $stranger cgilightning judge run pairs.tsv --trigram
start $stranger cgilightning sample run
start $stranger cgilightning grammar run
for form in --json "--to conllu" "--decoder viterbi" "--k-best 2"; do
    # shellcheck disable=SC2086
    with_kernels $stranger cgilightning parse run --input sentence $form
done
# Between them, these settings take the paths of all presets.
briefly=(data.train=corpus data.sample=300 trainer.max_steps=2)
with_kernels $stranger cgilightning train paper "${briefly[@]}" out=second
with_kernels $stranger cgilightning train pcfg "${briefly[@]}" out=third
with_kernels $stranger cgilightning train best "${briefly[@]}" out=fourth guide.taggers=2 \
    model.spelling=true language_model.{members,passes,free_passes}=1
with_kernels $stranger cgilightning surprisal second third fourth --input sentence --entropy --split
start $stranger cgilightning report run second --out report
[[ -s $scratch/work/report/index.html ]] || fail "the report has no page"
echo "The image passed."
