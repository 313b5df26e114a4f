name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

defaults:
  run:
    shell: bash

jobs:
  binary:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Build
        run: |
          rustup toolchain install 1.95 --profile minimal
          RUSTUP_TOOLCHAIN=1.95 ./dev dist
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: dist/rig-*.tar.gz
          if-no-files-found: error

  # Each CPU builds on its own runner: under emulation the build would take hours.
  image:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, cpu: amd64 }
          - { runner: ubuntu-24.04-arm, cpu: arm64 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Build
        run: |
          docker build -f deploy/Containerfile -t rig .
          docker build -f deploy/node-dotnet.Containerfile --build-arg RIG_IMAGE=rig -t rig-node-dotnet .
      - name: Push
        env:
          CPU: ${{ matrix.cpu }}
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          for name in rig rig-node-dotnet; do
            image=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/$name:$GITHUB_REF_NAME-$CPU
            docker tag "$name" "$image"
            docker push "$image"
          done

  publish:
    needs: [binary, image]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - name: Join each image's two CPUs under one tag
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          for name in rig rig-node-dotnet; do
            image=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/$name:$GITHUB_REF_NAME
            docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
          done
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true
      - name: Publish the binaries
        run: |
          sha256sum rig-*.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" rig-*.tar.gz SHA256SUMS \
            --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes
