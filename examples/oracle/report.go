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

// The size of a plot's inside, in the units of its viewBox.
const plotWidth, plotHeight = 460, 150

// A plot has one line for each run.
type plot struct {
	Title  string
	Lines  []string
	Levels []mark
	Times  []mark
}

type mark struct {
	At    float64
	Label string
}

func render(to io.Writer, runs []run) error {
	page, err := template.ParseFS(assets, "report.html")
	if err != nil {
		return err
	}
	simulator := runs[0].Result.Trial.Simulator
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
	angle, position, tick := column("theta", 180/math.Pi), column("x", 1), simulator.Tick.Seconds()
	style, _ := assets.ReadFile("report.css")
	script, _ := assets.ReadFile("replay.js")
	return page.Execute(to, map[string]any{
		"Runs": runs, "First": runs[0].Result, "Simulator": simulator,
		"Repeats": runs[0].Episode.Fingerprint == runs[1].Episode.Fingerprint,
		"Differs": runs[0].Episode.Fingerprint != runs[2].Episode.Fingerprint,
		"Plots":   []plot{newPlot("Pole angle, degrees", angle, tick), newPlot("Cart position, metres", position, tick)},
		"Replay":  map[string]any{"tick": tick, "angle": angle, "position": position},
		"Style":   template.CSS(style), "Script": template.JS(script), //nolint:gosec // Both are our own files.
	})
}

func newPlot(title string, series [][]float64, tick float64) plot {
	all := append(slices.Concat(series...), 0)
	step := roundStep((slices.Max(all) - slices.Min(all)) / 5)
	low := math.Floor(slices.Min(all) / step)
	high := max(math.Ceil(slices.Max(all)/step), low+1)
	y := func(value float64) float64 { return plotHeight * (high - value/step) / (high - low) }

	p, ticks := plot{Title: title}, 1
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
	for _, part := range []float64{0, 0.25, 0.5, 0.75, 1} {
		p.Times = append(p.Times, mark{plotWidth * part, fmt.Sprintf("%.4g s", part*float64(ticks)*tick)})
	}
	return p
}

// roundStep is the least of 1, 2, 5, 10, 20... thousandths that is at least rough.
func roundStep(rough float64) float64 {
	for power := 0.001; ; power *= 10 {
		for _, digit := range []float64{1, 2, 5} {
			if digit*power >= rough {
				return digit * power
			}
		}
	}
}
