install_man('man/cordon.1', 'man/cordon-daemons.8')
