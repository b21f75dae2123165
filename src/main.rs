fn main() -> std::process::ExitCode {
    kreplay::cli::main()
}
