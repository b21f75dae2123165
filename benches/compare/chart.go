package main

import (
	"errors"
	"fmt"
	"html"
	"slices"
	"strings"
)

// The background is transparent, and every colour is a middle tone that shows on white and on near-black. A media
// query would follow the system's theme, which need not be the page's.
const inkColour = "#747d88"

var (
	peerColours    = map[string]string{franz: "#4a8fd4", java: "#949ba5"}
	kreplayColours = []string{"#e8702a", "#2fa572", "#b072d6", "#c9a227"}
)

const (
	chartWidth, chartTop       = 760, 66
	barsLeft, longestBar       = 80, 510
	barHeight, barStep, barGap = 13, 15, 13
)

// chart draws the copy suite's median speeds as a group of bars for each workload.
func chart(found *results) (string, error) {
	all := slices.DeleteFunc(found.ofSuite("copy"), func(s series) bool { return s.Tool == limit })
	if len(all) == 0 {
		return "", errors.New("the chart shows the copy suite, and these results hold none of it")
	}
	tools, names := distinct(all, toolOf), distinct(all, workloadOf)
	colour := func(tool string) string {
		if peer, ok := peerColours[tool]; ok {
			return peer
		}
		return kreplayColours[slices.Index(tools, tool)%len(kreplayColours)]
	}
	fastest := 0.0
	for _, s := range all {
		fastest = max(fastest, s.median(millionsPerSecond))
	}

	var svg strings.Builder
	draw := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	const title = "Copying a topic: million records a second"
	height := chartTop + len(names)*(len(tools)*barStep+barGap) + 22
	draw(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img" `+
		`font-family="Helvetica, Arial, sans-serif" font-size="12" fill="%s">`, chartWidth, height, inkColour)
	draw(`<title>%s</title>`, title)
	draw(`<text x="%d" y="20" font-size="16" font-weight="bold">%s</text>`, barsLeft, title)
	x := barsLeft
	for _, tool := range tools {
		draw(`<rect x="%d" y="35" width="12" height="12" rx="2" fill="%s"/>`, x, colour(tool))
		draw(`<text x="%d" y="46" font-size="13">%s</text>`, x+17, html.EscapeString(tool))
		x += 40 + 7*len(tool)
	}
	y := chartTop
	for _, name := range names {
		draw(`<text x="%d" y="%d" text-anchor="end" font-size="13" font-weight="bold">%s</text>`,
			barsLeft-10, y+len(tools)*barStep/2+4, html.EscapeString(name))
		for _, tool := range tools {
			if s := find(all, name, tool); s != nil {
				speed := s.median(millionsPerSecond)
				width, label, style := longestBar*speed/fastest, fmt.Sprintf("%.2f", speed), ""
				if lead := ratio(s, find(all, name, franz), millionsPerSecond); peerColours[tool] == "" && lead > 0 {
					label, style = fmt.Sprintf("%s (%.1f× %s)", label, lead, franz), ` font-weight="bold"`
				}
				draw(`<rect x="%d" y="%d" width="%.1f" height="%d" rx="2" fill="%s"/>`, barsLeft, y, width, barHeight, colour(tool))
				draw(`<text x="%.1f" y="%d"%s>%s</text>`, barsLeft+width+6, y+barHeight-2, style, label)
			}
			y += barStep
		}
		y += barGap
	}
	draw(`<text x="%d" y="%d">Medians. Kafka %s shares %d cores with the client. Longer is faster.</text>`,
		barsLeft, y+10, html.EscapeString(found.Kafka), found.Cores)
	draw(`</svg>`)
	return svg.String(), nil
}
