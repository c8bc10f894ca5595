//! The fulfilment role as a program of its own.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    paidonce_shared::role::main(paidonce_fulfilment::role)
}
