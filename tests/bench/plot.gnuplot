# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Draws the table of `scripts/bench --plot`: a size, four latencies and four bandwidths to a line.
set terminal svg size 960,380 font 'sans,12' background 'white' noenhanced
set multiplot layout 1,2
set style data linespoints
set key top left
set grid
set logscale x 2
set xrange [6:6e6]
set xtics ('8' 8, '64' 64, '512' 512, '4K' 4096, '32K' 32768, '256K' 262144, '4M' 4194304)
set xlabel 'message size, bytes'

set logscale y
set ylabel 'one-way latency, microseconds'
plot ARG1 using 1:2 title 'hfi1u model, send' lw 2.5 lc 'blue', \
	'' using 1:3 title 'UCX shm' lc 'dark-green', \
	'' using 1:4 title 'UCX TCP' lc 'red', \
	'' using 1:5 title 'libfabric shm' lc 'orange'

unset logscale y
set ylabel 'bandwidth, GB/s'
plot ARG1 using 1:6 title 'hfi1u model, send' lw 2.5 lc 'blue', \
	'' using 1:7 title 'hfi1u model, write' lw 2.5 lc 'purple', \
	'' using 1:8 title 'UCX shm' lc 'dark-green', \
	'' using 1:9 title 'UCX TCP' lc 'red'
