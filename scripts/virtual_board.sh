#!/usr/bin/env bash
# A virtual aarch64 board under QEMU, with systemd, sshd, a V4L2 camera and a GPIO chip, and no NPU.
#
#   virtual_board.sh build        makes the image (Debian 12 host, as root)
#   virtual_board.sh boot [PORT]  boots a throwaway copy, with ssh on 127.0.0.1:PORT
#   virtual_board.sh test         builds if need be, then runs tests/virtual_board
#
# The user is `board`, with the key and the sudo password that `build` leaves in the image's folder.
set -euo pipefail
# shellcheck source=scripts/environment.sh
. "$(dirname "$0")/environment.sh"

folder=${AIPRO_WATCH_BOARD:-${XDG_CACHE_HOME:-$HOME/.cache}/aipro-watch/virtual-board}

build() {
  local root=$folder/root release
  [ "$(id -u)" = 0 ] || fail "Building the image needs root."
  apt_install qemu-system-arm qemu-user-static mmdebstrap arch-test e2fsprogs cpio kmod openssh-client
  [ -e /proc/sys/fs/binfmt_misc/register ] || mount -t binfmt_misc binfmt_misc /proc/sys/fs/binfmt_misc
  [ -e /proc/sys/fs/binfmt_misc/qemu-aarch64 ] || cat /usr/lib/binfmt.d/qemu-aarch64.conf >/proc/sys/fs/binfmt_misc/register
  rm -rf --one-file-system "$root"
  mkdir -p "$folder"

  # The kernel is only unpacked: installing it would build an initrd under emulation.
  # shellcheck disable=SC2016
  mmdebstrap --quiet --arch=arm64 --variant=apt \
    --include=systemd-sysv,udev,dbus,kmod,openssh-server,sudo,python3,v4l-utils,busybox-static \
    --customize-hook='chroot "$1" sh -c "cd /boot && apt-get download \$(apt-cache depends linux-image-arm64 | sed -n \"s/.*Depends: //p\")"' \
    bookworm "$root"
  dpkg-deb --fsys-tarfile "$root"/boot/linux-image-*.deb | tar -x --keep-directory-symlink -C "$root"
  rm "$root"/boot/linux-image-*.deb
  release=$(ls "$root/lib/modules")
  depmod -b "$root" "$release"
  cp "$root/boot/vmlinuz-$release" "$folder/kernel"

  add_user "$root"
  add_camera "$root"
  printf '[Match]\nType=ether\n[Network]\nAddress=10.0.2.15/24\n' >"$root/etc/systemd/network/wired.network"
  echo board >"$root/etc/hostname"
  echo '127.0.0.1 localhost board' >"$root/etc/hosts"
  systemctl --quiet --root="$root" enable systemd-networkd
  make_initrd "$root" "$release"
  mke2fs -q -F -t ext4 -d "$root" "$folder/disk.part" 5G
  mv "$folder/disk.part" "$folder/disk"
  rm -rf --one-file-system "$root"
}

add_user() {
  rm -f "$folder/key" "$folder/key.pub"
  ssh-keygen -q -t ed25519 -N '' -C board -f "$folder/key"
  od -An -N12 -tx1 /dev/urandom | tr -d ' \n' >"$folder/password"
  chroot "$1" useradd --create-home --groups sudo --shell /bin/bash board
  echo "board:$(cat "$folder/password")" | chroot "$1" chpasswd --crypt-method SHA512
  # The tests look at the board as root; pushes come from the ordinary user.
  install -D -m 644 "$folder/key.pub" "$1/home/board/.ssh/authorized_keys"
  install -D -m 644 "$folder/key.pub" "$1/root/.ssh/authorized_keys"
  echo "virtual-board $(cat "$1/etc/ssh/ssh_host_ed25519_key.pub")" >"$folder/known_hosts"
}

# /dev/video0 shows whatever `show-frames FILE` feeds to /dev/video1, as raw 1280x720 BGR frames.
add_camera() {
  echo vivid >"$1/etc/modules-load.d/camera.conf"
  echo 'options vivid n_devs=1 node_types=0x101 num_inputs=1 input_types=3 num_outputs=1 output_types=1 ccs_cap_mode=0 ccs_out_mode=0' \
    >"$1/etc/modprobe.d/camera.conf"
  cat >"$1/usr/local/bin/show-frames" <<'SCRIPT'
#!/bin/sh
systemctl stop frames 2>/dev/null
systemctl reset-failed frames 2>/dev/null
# 24 frames a second, the slowest 720p there is, leaves the most time for the app.
for device in 0 1; do v4l2-ctl -d $device --set-dv-bt-timings index=3 >/dev/null 2>&1; done
v4l2-ctl -d 0 --set-ctrl=loop_video=1,osd_text_mode=2 --set-fmt-video=pixelformat=BGR3 >/dev/null 2>&1
v4l2-ctl -d 1 --set-fmt-video-out=pixelformat=BGR3
exec systemd-run --quiet --unit=frames --property=StandardError=null --property=StandardOutput=null \
  v4l2-ctl -d 1 --stream-out-mmap --stream-from="$1" --stream-loop --silent
SCRIPT
  chmod +x "$1/usr/local/bin/show-frames"
}

make_initrd() {
  local stage=$folder/initrd.d module
  rm -rf "$stage"
  mkdir -p "$stage/dev" "$stage/new"
  cp "$1/bin/busybox" "$stage/busybox"
  {
    echo '#!/busybox sh'
    modprobe --dirname "$1" --set-version "$2" --show-depends --all virtio_pci virtio_blk crc32c_generic ext4 |
      awk '$1 == "insmod" && !seen[$2]++ { print $2 }' |
      while read -r module; do
        cp "$module" "$stage"
        echo "/busybox insmod /$(basename "$module")"
      done
    echo '/busybox mount -t devtmpfs dev /dev'
    echo 'until /busybox mount -t ext4 /dev/vda /new; do /busybox sleep 1; done'
    echo 'exec /busybox switch_root /new /sbin/init'
  } >"$stage/init"
  chmod +x "$stage/init"
  (cd "$stage" && find . | cpio --quiet -o -H newc) >"$folder/initrd"
  rm -rf "$stage"
}

boot() {
  local port=${1:-2222}
  [ -e "$folder/disk" ] || fail "There is no image. Run: bash $0 build"
  echo "Each change of a GPIO line is logged in $folder/gpio-$port.log." >&2
  exec qemu-system-aarch64 -M virt -accel tcg,thread=multi -cpu cortex-a53 -smp 2 -m 2048 \
    -display none -serial "file:$folder/console-$port.log" -monitor stdio \
    -kernel "$folder/kernel" -initrd "$folder/initrd" -append 'console=ttyAMA0 quiet' \
    -drive "file=$folder/disk,format=raw,if=virtio,snapshot=on" \
    -netdev "user,id=wire,restrict=on,hostfwd=tcp:127.0.0.1:$port-10.0.2.15:22" \
    -device virtio-net-pci,netdev=wire,romfile= -device virtio-rng-pci \
    -trace pl061_set_output -D "$folder/gpio-$port.log"
}

case ${1:-} in
  build) build ;;
  boot) boot "${@:2}" ;;
  test)
    [ -e "$folder/disk" ] || build
    use_environment .venv test
    cd "$ROOT"
    AIPRO_WATCH_BOARD=$folder exec "$PYTHON" -m pytest tests/virtual_board "${@:2}"
    ;;
  *) fail "usage: bash $0 build | boot [PORT] | test" ;;
esac
