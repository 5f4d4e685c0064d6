package main

import (
	"embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"slices"
	"strings"
)

//go:embed report.html report.css replay.js
var assets embed.FS

// The size of a plot's drawing area, in the units of its SVG viewBox. replay.js has the same width.
const plotWidth, plotHeight = 460, 150

// A plot shows one state variable over time.
type plot struct {
	Title string
	// Lines has the points of an SVG polyline for each run.
	Lines []string
	// Levels and Times are the marks on the vertical and the horizontal axis.
	Levels []mark
	Times  []mark
}

// A mark is a label at a position on an axis.
type mark struct {
	At    float64
	Label string
}

// render writes the report as one self-contained page. It needs three runs: two of one controller, and then
// one of another.
func render(to io.Writer, runs []run) error {
	page, err := template.ParseFS(assets, "report.html")
	if err != nil {
		return err
	}
	simulator := runs[0].Result.Trial.Simulator
	// column returns one state variable at every tick of every run, scaled and rounded to three decimals.
	column := func(name string, scale float64) (series [][]float64) {
		at := slices.Index(simulator.State, name)
		for _, r := range runs {
			var values []float64
			for _, tick := range r.Ticks {
				values = append(values, math.Round(tick.State[at]*scale*1000)/1000)
			}
			series = append(series, values)
		}
		return series
	}
	angle := column("theta", 180/math.Pi)
	position := column("x", 1)
	tick := simulator.Tick.Seconds()
	style, _ := assets.ReadFile("report.css")
	script, _ := assets.ReadFile("replay.js")
	return page.Execute(to, map[string]any{
		"Runs":      runs,
		"First":     runs[0].Result,
		"Simulator": simulator,
		"Repeats":   runs[0].Episode.Fingerprint == runs[1].Episode.Fingerprint,
		"Differs":   runs[0].Episode.Fingerprint != runs[2].Episode.Fingerprint,
		"Plots":     []plot{newPlot("Pole angle, degrees", angle, tick), newPlot("Cart position, metres", position, tick)},
		"Replay":    map[string]any{"tick": tick, "angle": angle, "position": position},
		"Style":     template.CSS(style), //nolint:gosec // It is our own file.
		"Script":    template.JS(script), //nolint:gosec // It is our own file.
	})
}

// newPlot draws series, whose values are tick seconds apart.
func newPlot(title string, series [][]float64, tick float64) plot {
	// The vertical axis includes zero. It runs from low to high, which are counted in steps.
	all := append(slices.Concat(series...), 0)
	step := roundStep((slices.Max(all) - slices.Min(all)) / 5)
	low := math.Floor(slices.Min(all) / step)
	high := max(math.Ceil(slices.Max(all)/step), low+1)
	y := func(value float64) float64 { return plotHeight * (high - value/step) / (high - low) }

	p := plot{Title: title}
	ticks := 1
	for _, values := range series {
		ticks = max(ticks, len(values))
	}
	for _, values := range series {
		var points strings.Builder
		for i, value := range values {
			fmt.Fprintf(&points, "%.1f,%.1f ", plotWidth*float64(i)/float64(ticks), y(value))
		}
		p.Lines = append(p.Lines, points.String())
	}
	for level := int(low); level <= int(high); level++ {
		value := float64(level) * step
		p.Levels = append(p.Levels, mark{y(value), fmt.Sprintf("%.4g", value)})
	}
	for _, fraction := range []float64{0, 0.25, 0.5, 0.75, 1} {
		p.Times = append(p.Times, mark{plotWidth * fraction, fmt.Sprintf("%.4g s", fraction*float64(ticks)*tick)})
	}
	return p
}

// roundStep returns the smallest of 0.001, 0.002, 0.005, 0.01 and so on that is at least rough.
func roundStep(rough float64) float64 {
	for power := 0.001; ; power *= 10 {
		for _, digit := range []float64{1, 2, 5} {
			if digit*power >= rough {
				return digit * power
			}
		}
	}
}
