//! The fulfilment role as a program of its own.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    paidonce_shared::role::main(|context| Box::pin(paidonce_fulfilment::run(context)))
}
