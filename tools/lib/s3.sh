# shellcheck shell=bash disable=SC2154  # sourced after stack.sh
# An S3 server from conda-forge, which runs in a stack as s3.service and keeps its data in /srv.

declare -A s3_packages=([seaweedfs]=seaweedfs=4.18 [minio]=minio-server=2025.01.20.14.49.07)
declare -A s3_programs=([seaweedfs]=weed [minio]=minio)
s3_port=9000

check_s3_name() {
    [[ ${s3_packages[$1]-} ]] || die "--bucket: no server '$1'; choose seaweedfs or minio"
}

random_hex() { od -An -N"$1" -tx1 -v /dev/urandom | tr -d ' \n'; }

# Before the stack boots. Both programs are static, so they run in its clean root.
install_s3() {
    local prefix=$cache/${s3_packages[$1]/=/-}
    install_packages curl
    cached "$prefix" fetch_from_conda_forge "${s3_packages[$1]}"
    mkdir -p "$stack/srv/data"
    cp --link "$prefix/env/bin/${s3_programs[$1]}" "$stack/srv"
}

fetch_from_conda_forge() {
    command -v micromamba >/dev/null ||
        die "the S3 server comes from conda-forge: install micromamba, and put it on PATH"
    say "installing $1 from conda-forge (once)"
    micromamba create --yes --quiet --prefix "$2/env" --override-channels --channel conda-forge \
        --no-deps "$1"
}

seaweedfs_settings() {
    cat <<END
Environment=AWS_ACCESS_KEY_ID=$s3_user AWS_SECRET_ACCESS_KEY=$s3_secret
ExecStart=/srv/weed server -dir=/srv/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false \\
    -master.volumeSizeLimitMB=1024 -volume.max=100 -volume.preStopSeconds=0 \\
    -s3 -s3.ip.bind=$1 -s3.port=$s3_port -s3.port.iceberg=0
END
}

minio_settings() {
    cat <<END
Environment=MINIO_ROOT_USER=$s3_user MINIO_ROOT_PASSWORD=$s3_secret
Environment=MINIO_UPDATE=off MINIO_BROWSER=off MINIO_CALLHOME_ENABLE=off
ExecStart=/srv/minio server --quiet --address $1:$s3_port /srv/data
END
}

# start_s3 SERVER ADDRESS: does not wait for it. Leaves the [bucket] for it in bucket.toml.
start_s3() {
    s3_endpoint=http://$2:$s3_port s3_user=cordon-tests s3_secret=$(random_hex 20)
    {
        printf '[Service]\nEnvironment=HOME=/srv\nStandardOutput=append:/srv/log\nTimeoutStopSec=5\n'
        "$1_settings" "$2"
    } >"/proc/$systemd_pid/root/etc/systemd/system/s3.service"
    inside systemctl start s3.service
    printf '[bucket]\nendpoint = "%s"\nname = "cordon"\n' "$s3_endpoint" >"$stack/bucket.toml"
    install -m 600 /dev/stdin "$stack/s3.curlrc" <<END
user = "$s3_user:$s3_secret"
aws-sigv4 = "aws:amz:us-east-1:s3"
header = "x-amz-content-sha256: UNSIGNED-PAYLOAD"
noproxy = "*"
silent
show-error
END
}

write_bucket_secrets() {
    local folder=/etc/cordon/bucket
    inside mkdir -p "$folder"
    inside install -m 640 -g cordon-collect /dev/null "$folder/key"
    inside install -m 640 -g cordon-bucket /dev/null "$folder/credentials"
    random_hex 32 >"$stack/etc/bucket/key"
    printf '[default]\naws_access_key_id = %s\naws_secret_access_key = %s\n' "$s3_user" "$s3_secret" \
        >"$stack/etc/bucket/credentials"
}

ask_s3() {
    nsenter --net --target "$systemd_pid" curl --disable --config "$stack/s3.curlrc" --fail \
        --max-time 60 --request "$1" "$s3_endpoint/$2" "${@:3}" >/dev/null 2>"$stack/s3.error"
}

# SeaweedFS holds up every write but its very first until it has run for 15 s, hence the two.
make_bucket() {
    local request deadline=$((SECONDS + 120))
    for request in 'PUT cordon' 'PUT cordon/ready --data-binary '{1,2} 'DELETE cordon/ready'; do
        # shellcheck disable=SC2086  # it is several words
        until ask_s3 $request; do
            if ((SECONDS > deadline)) || ! inside systemctl is-active --quiet s3.service; then
                tail --lines 20 "$stack/srv/log" "$stack/s3.error" >&2
                die "the S3 server did not start"
            fi
            sleep 0.1
        done
    done
}
