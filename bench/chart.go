package main

import (
	"bytes"
	"fmt"
	"html"
	"math"
	"slices"
)

// chart draws each row's speed-up as a bar that starts at 1, on a logarithmic axis.
func chart(results []result) []byte {
	const width, left, right, top, pitch = 820, 250, 50, 64, 20
	results = slices.DeleteFunc(slices.Clone(results), func(r result) bool { return r.group == extra })
	low, high := -1.0, 3.0
	for _, r := range results {
		low, high = min(low, math.Floor(math.Log2(r.speedUp()))), max(high, math.Ceil(math.Log2(r.speedUp())))
	}
	x := func(speedUp float64) float64 {
		return left + (math.Log2(speedUp)-low)/(high-low)*(width-left-right)
	}
	bottom := top + pitch*len(results)

	var svg bytes.Buffer
	draw := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	draw(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12" fill="#222">`, width, bottom+30)
	draw(`<rect width="100%%" height="100%%" fill="#fff"/>`)
	draw(`<text x="12" y="24" font-size="15" font-weight="bold">opkit's speed-up over the fastest Python peer, through the plugin</text>`)
	draw(`<text x="12" y="44">A tick marks the target, and an orange bar misses it. A ring is the speed-up with both sides held to AVX2.</text>`)
	for power := low; power <= high; power++ {
		at := x(math.Exp2(power))
		draw(`<path d="M%.1f %dV%d" stroke="#ddd"/><text x="%.1[1]f" y="%[4]d" text-anchor="middle">%g×</text>`, at, top, bottom, bottom+18, math.Exp2(power))
	}
	for i, r := range results {
		y, colour, end := top+i*pitch, "#2b6cb0", x(r.speedUp())
		if r.speedUp() < r.target {
			colour = "#dd6b20"
		}
		draw(`<text x="%d" y="%d" text-anchor="end">%s</text>`, left-10, y+14, html.EscapeString(r.String()))
		draw(`<path d="M%.1f %dH%.1f" stroke="%s" stroke-width="12"/>`, x(1), y+10, end, colour)
		draw(`<path d="M%.1f %dv16" stroke="#222" stroke-width="1.5"/>`, x(r.target), y+2)
		if held := r.fastestHeld(); held > 0 {
			draw(`<circle cx="%.1f" cy="%d" r="3" fill="#fff" stroke="#222"/>`, x(held/r.times[heldPlugin]), y+10)
		}
		draw(`<text x="%d" y="%d" text-anchor="end">%.2f</text>`, width-8, y+14, r.speedUp())
	}
	draw(`</svg>`)
	return svg.Bytes()
}
