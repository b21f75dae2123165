# The static build's settings, for scripts/build-static and .ci/run.
# shellcheck shell=bash

# static_build ARG...: `cargo build ARG...` for this machine, fully static and with no C compiler.
static_build() {
    # A position-independent executable would carry 1.3 MB of relocations, and apply them at every start.
    local flags="-C target-feature=+crt-static -C relocation-model=static"
    # With no C compiler, a dependency that brings C fails the build. Naming the target keeps the static flag away from
    # procedural macros, which cannot be built with it.
    CC=/bin/false CXX=/bin/false RUSTFLAGS="${RUSTFLAGS:-} $flags" \
        cargo build --locked --target "$(rustc --print host-tuple)" "$@"
}
