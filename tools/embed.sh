#!/bin/sh
# embed.sh NAME: prints standard input as the C string NAME, with its length as NAME_size.
set -eu
echo "const char $1[] ="
od -An -v -to1 | sed 's/  */\\/g; s/.*/"&"/'
echo ';'
echo "const size_t $1_size = sizeof $1 - 1;"
