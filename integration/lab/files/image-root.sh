# Runs the shell program $3, which writes an image of the release $2, and keeps that as $1/image.tar.
set -eu
mkdir -p "$1.partial"
sh -c "$3" image "$2" "$1.partial/image.tar"
mv "$1.partial" "$1"
