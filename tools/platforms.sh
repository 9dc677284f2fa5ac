#!/usr/bin/env bash
# Try the main job and the stored models on other platforms, from Debian on x86-64.
#
#     tools/platforms.sh [arm] [windows] [newest]      # all three by default
#
# It needs micromamba, and: apt-get install qemu-user-static wine wine64 gcc-mingw-w64-x86-64-win32
# Each platform's Python and packages are kept in build/platforms, or in the folder that $PLATFORMS names.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
home=${PLATFORMS:-$checkout/build/platforms}
mapfile -t packages < <(python3 -c '
import sys, tomllib
print(*tomllib.load(open(sys.argv[1], "rb"))["project"]["dependencies"], "pytest", "hypothesis", sep="\n")
' "$checkout/pyproject.toml")

# Install another platform's wheels into a folder. The arguments after the folder are pip's.
wheels() {
    python3 -m pip install --quiet --disable-pip-version-check --no-compile --only-binary :all: \
        --target "$@" "${packages[@]}"
}

# Each platform has a function that installs it into the current folder, and one that runs its Python.

install_arm() {
    mkdir -p apt/lists/partial apt/archives/partial
    touch apt/status
    local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
        -o Dir::State="$PWD/apt" -o Dir::State::Status="$PWD/apt/status" -o Dir::Cache="$PWD/apt")
    "${apt[@]}" update
    "${apt[@]}" install --yes --download-only --no-install-recommends python3 libstdc++6
    for package in apt/archives/*.deb; do dpkg-deb --extract "$package" root; done
    wheels packages --python-version "$(basename root/usr/lib/python3.* | cut -c7-)" \
        --platform manylinux_2_28_aarch64 --platform manylinux_2_27_aarch64 --platform manylinux2014_aarch64
}

python_arm() {
    PYTHONHOME=$home/arm/root/usr PYTHONPATH=$checkout/src:$home/arm/packages \
        qemu-aarch64-static -L "$home/arm/root" "$home/arm/root/usr/bin/python3" "$@"
}

install_windows() {
    micromamba create --quiet --yes --prefix "$PWD/python" --channel conda-forge --platform win-64 python=3.12
    wheels python/Lib/site-packages --python-version 3.12 --platform win_amd64 colorama tzdata
    # Wine 8 hangs in this module, and lacks the library from which Rust's extensions draw random numbers.
    rm python/DLLs/_wmi.pyd
    x86_64-w64-mingw32-gcc -shared -x c - -o python/bcryptprimitives.dll -ladvapi32 <<< '
        unsigned char SystemFunction036(void *bytes, unsigned long count);
        __declspec(dllexport) int ProcessPrng(void *bytes, unsigned long long count) {
            return SystemFunction036(bytes, count);
        }'
    wine_ winecfg -v win10
}

wine_() {
    WINEPREFIX=$home/windows/wine WINEDEBUG=-all WINEDLLOVERRIDES='ucrtbase=n,b;mscoree,mshtml=' wine "$@"
}

python_windows() {
    PYTHONPATH=Z:$checkout/src WINEPATH=Z:$home/windows/python/Library/bin \
        wine_ "$home/windows/python/python.exe" "$@"
}

install_newest() {
    micromamba create --quiet --yes --prefix "$PWD/python" --channel conda-forge python pip
    python/bin/python -m pip install --quiet --only-binary :all: "${packages[@]}"
}

python_newest() {
    PYTHONPATH=$checkout/src "$home/newest/python/bin/python" "$@"
}

# Train, predict, evaluate and explain, with every output redirected, and then open the stored models.
try() {
    local python=python_$1
    {
        echo "text,guests,label"
        for n in $(seq 100); do
            echo "赞 a lovely stay in room $n,$((n % 4)),très bon"
            echo "差 an awful stay in room $n,$((n % 3)),bad"
        done
    } > stays.csv
    $python -c 'import platform as p; print(p.system(), p.machine(), "Python", p.python_version())'
    $python -m thalweg train stays.csv --target label --quiet --report report.html
    printf 'text,guests\nwhat a lovely stay,2\n' | $python -m thalweg predict stays.thalweg | grep '^très bon,'
    $python -m thalweg evaluate stays.thalweg stays.csv | grep 'très bon'
    $python -m thalweg explain stays.thalweg | grep '赞'
    cd "$checkout"
    $python -m pytest --quiet -p no:cacheprovider tests/model/test_golden.py
}

for platform in ${@:-arm windows newest}; do
    declare -F "install_$platform" > /dev/null || { echo "Choose arm, windows or newest." >&2; exit 2; }
    if [ ! -e "$home/$platform/installed" ]; then
        rm -rf "${home:?}/$platform"
        mkdir -p "$home/$platform"
        (cd "$home/$platform"; "install_$platform"; touch installed)
    fi
    # Python under Wine needs pipes, not files, for its standard streams.
    : | (cd "$home/$platform"; try "$platform") 2>&1 | cat
done
