#!/usr/bin/env bash
# Install the last commit from a wheel and from a git URL, and train outside the checkout.
#
#   benchmarks/check_install.sh
#
# Run as root, it trains as a user whom the system does not list, so PYTHON (default: python3) must
# be one that anyone may run. pip's own variables choose its sources; see docs/install.md for a
# small torch. The trials share their dependencies, and the kernels that the first one compiles.
set -euo pipefail

checkout=$(realpath "$(dirname "$0")/..")
scratch=$(mktemp -d)
trap 'chmod -R u+w "$scratch"; rm -rf "$scratch"' EXIT
chmod 755 "$scratch"
cd "$scratch"
fail() { echo "FAILED: $*" >&2; exit 1; }

git clone --quiet "$checkout" source
"${PYTHON:-python3}" -m venv venv
pip_install() { venv/bin/pip install --quiet --constraint source/constraints.txt "$@"; }
installed=$(venv/bin/python -c "import sysconfig; print(sysconfig.get_path('purelib'))")/cgilightning
mkdir -m 777 work home tmp
mkdir -m 555 no-home
venv/bin/python source/examples/toy_treebank.py work/toy.trees --sentences 200

as_user=()
if [[ $(id -u) == 0 ]]; then as_user=(setpriv --reuid 54321 --regid 54321 --clear-groups); fi

# The command, with the given home and nothing else of this shell's but its limits on threads.
with_home() {
    (cd work && "${as_user[@]}" env -i HOME="$scratch/$1" TMPDIR="$scratch/tmp" \
        PATH="$scratch/venv/bin:/usr/bin:/bin" NUMBA_DEBUG_CACHE=1 \
        ${NUMBA_NUM_THREADS:+NUMBA_NUM_THREADS=$NUMBA_NUM_THREADS} \
        ${OMP_NUM_THREADS:+OMP_NUM_THREADS=$OMP_NUM_THREADS} cgilightning "${@:2}") > output
}

# Arguments: the run's name, the home, and what Numba must say of its kernels.
train() {
    echo "== $1"
    with_home "$2" train data.train=toy.trees out="$1" trainer.max_epochs=1
    grep log_likelihood "work/$1/metrics.json"
    compgen -G "work/$1/wandb/offline-run-*" > /dev/null || fail "W&B logged nothing"
    grep -qF "[cache] data $3" output || fail "no kernel was $3"
    [[ $3 == saved* ]] || ! grep -F "[cache] data saved" output || fail "kernels were compiled"
}

check_shipped_files() {
    for folder in conf sweeps; do
        diff -r -x __pycache__ "source/$folder" "$installed/$folder"
    done
    with_home no-home sweep seeds-default data.train=toy.trees out="$1" trainer.max_epochs=1 --count 1
    compgen -G "work/$1/*/metrics.json" > /dev/null || fail "the sweep finished no run"
}

venv/bin/pip wheel --quiet --no-deps --wheel-dir wheel ./source
pip_install wheel/*.whl
venv/bin/pip check
chmod -R a-w venv
train wheel-read-only-without-home no-home "saved to '$scratch/tmp/"
check_shipped_files wheel-sweep
"${as_user[@]}" mkdir home/.cache
"${as_user[@]}" cp -r tmp/cgilightning-kernels-* home/.cache/numba
train wheel-read-only-with-home home "loaded from '$scratch/home/"

chmod -R u+w venv
venv/bin/pip uninstall --quiet --yes cgilightning
[[ ! -e $installed ]] || fail "uninstalling left files behind"
pip_install "git+file://$scratch/source"
chmod -R a-w venv
train git-read-only-without-home no-home "loaded from '$scratch/tmp/"
check_shipped_files git-sweep

chmod -R a+w "$installed"
# In a home, Numba names a package's cache after its folder and the hash of its path.
for package in $(find "$installed" -name __init__.py -printf '%h\n'); do
    kernels=home/.cache/numba/$(basename "$package")_$(printf %s "$package" | sha1sum | cut -c 1-40)
    if [[ -d $kernels ]]; then cp -r "$kernels/." "$package/__pycache__"; fi
done
train git-writable home "loaded from '$installed/"
echo "Both installs passed."
