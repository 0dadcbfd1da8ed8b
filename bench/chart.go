package main

import (
	"bytes"
	"fmt"
	"html"
	"math"
	"slices"
)

// bar is a row of a chart.
type bar struct {
	name    string
	speedUp float64
	ring    float64 // a second speed-up, or 0
}

// chart draws each speed-up as a bar that starts at 1, on a logarithmic axis.
func chart(peer, ring string, bars []bar) []byte {
	const width, left, right, top, pitch = 820, 250, 50, 64, 20
	low, high := -1.0, 1.0
	for _, b := range bars {
		for _, mark := range []float64{b.speedUp, b.ring} {
			if mark > 0 {
				low, high = min(low, math.Floor(math.Log2(mark))), max(high, math.Ceil(math.Log2(mark)))
			}
		}
	}
	x := func(speedUp float64) float64 {
		return left + (math.Log2(speedUp)-low)/(high-low)*(width-left-right)
	}
	bottom := top + pitch*len(bars)

	var svg bytes.Buffer
	draw := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	draw(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12" fill="#222">`, width, bottom+30)
	draw(`<rect width="100%%" height="100%%" fill="#fff"/>`)
	draw(`<text x="12" y="24" font-size="15" font-weight="bold">opkit's speed-up over %s, through the plugin</text>`, peer)
	if slices.ContainsFunc(bars, func(b bar) bool { return b.ring > 0 }) {
		draw(`<text x="12" y="44">A ring is the speed-up %s.</text>`, ring)
	}
	for power := low; power <= high; power++ {
		at := x(math.Exp2(power))
		draw(`<path d="M%.1f %dV%d" stroke="#ddd"/><text x="%.1[1]f" y="%[4]d" text-anchor="middle">%g×</text>`, at, top, bottom, bottom+18, math.Exp2(power))
	}
	for i, b := range bars {
		y, colour, end := top+i*pitch, "#2b6cb0", x(b.speedUp)
		if b.speedUp < 1 {
			colour = "#dd6b20"
		}
		draw(`<text x="%d" y="%d" text-anchor="end">%s</text>`, left-10, y+14, html.EscapeString(b.name))
		draw(`<path d="M%.1f %dH%.1f" stroke="%s" stroke-width="12"/>`, x(1), y+10, end, colour)
		if b.ring > 0 {
			draw(`<circle cx="%.1f" cy="%d" r="3" fill="#fff" stroke="#222"/>`, x(b.ring), y+10)
		}
		draw(`<text x="%d" y="%d" text-anchor="end">%.2f</text>`, width-8, y+14, b.speedUp)
	}
	draw(`</svg>`)
	return svg.Bytes()
}
