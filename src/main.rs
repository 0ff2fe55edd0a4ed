fn main() -> std::process::ExitCode {
    panekeep::cli::main()
}
