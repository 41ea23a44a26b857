install_data('defaults.toml', install_dir: policy_dir)
install_emptydir(policy_dir / 'tenants.d')
install_data('rules/shipped.yar', install_dir: data_dir / 'rules')
