install_data('defaults.toml', install_dir: policy_dir)
install_emptydir(policy_dir / 'tenants.d')
