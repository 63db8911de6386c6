#!/bin/sh
# compile.sh SOURCE LIBRARY compiles one kernel, and removes its source.
# -Og keeps local variables away from the hooks, and leaves a vector load in one piece for them to check.
here=${0%/*}
g++ -x c++ -std=c++17 -Og -pipe -w -fPIC -fvisibility=hidden -nostdinc -include "$here/prelude.h" \
	-ffp-contract=off -fno-math-errno -fno-strict-aliasing -fno-exceptions -fno-asynchronous-unwind-tables -fno-gnu-unique \
	-fsanitize=thread --param tsan-instrument-func-entry-exit=0 -c "$1" -o "$1.o" &&
	ld -shared -s -z noseparate-code "$1.o" "$here/libskiffemulator.so" -o "$1.so" &&
	mv "$1.so" "$2"
rm -f "$1" "$1.o"
