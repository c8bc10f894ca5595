# From the repository's root: docker build --file compose/Dockerfile --tag paidonce .
FROM rust:1.100-trixie AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --locked --release --bin paidonce \
    && strip -o /paidonce target/release/paidonce

# The C library and the public certificate authorities; no shell and no package manager.
FROM gcr.io/distroless/cc-debian13:nonroot
COPY --from=build /paidonce /usr/local/bin/paidonce
ENV PAIDONCE_CONFIG=/etc/paidonce/paidonce.toml \
    PAIDONCE_INGEST_LISTEN=0.0.0.0:8080 \
    PAIDONCE_ADMIN_LISTEN=0.0.0.0:8081 \
    PAIDONCE_OPS_LISTEN=0.0.0.0:9464
USER 65532:65532
EXPOSE 8080 8081 9464
ENTRYPOINT ["/usr/local/bin/paidonce"]
CMD ["serve"]
