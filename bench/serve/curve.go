package main

import (
	"context"
	"fmt"
	"image/color"
	"log"
	"time"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"

	"github.com/brim/brim/bench/internal/peer"
)

// curve plots goodput against load, for the mix.
func (b *bench) curve(ctx context.Context) error {
	var contests []*contest
	for _, multiple := range []float64{0.6, 1.2, 2, mixLoad} {
		c := b.fullMix
		if c == nil || multiple != mixLoad {
			c = &contest{
				title:   fmt.Sprintf("The curve at %.2g× capacity", multiple),
				flows:   mixAt(multiple),
				window:  b.window(3 * time.Second),
				maxconn: []int{6, 12, peer.Unlimited},
			}
			if err := b.hold(ctx, c, "haproxy", "brim", "node", "cluster"); err != nil {
				return err
			}
		}
		contests = append(contests, c)
	}
	log.Printf("Writing %s", b.svg)
	return draw(contests, b.svg)
}

func draw(contests []*contest, path string) error {
	plot.DefaultFont.Variant = "Sans"
	p := plot.New()
	p.Title.Text = "Costly, cheap and waiting pages on two CPUs"
	p.X.Label.Text = "Requests offered a second"
	p.Y.Label.Text = "Right answers within 1 s, a second"
	p.Legend.Top, p.Legend.Left = true, true
	p.Legend.XOffs, p.Legend.YOffs, p.Legend.Padding = 8, -4, 4
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = color.Gray{Y: 230}, color.Gray{Y: 230}
	p.Add(grid)
	for i, series := range []struct {
		kind, label string
		color       color.RGBA
	}{
		{"brim", "brim", color.RGBA{0, 114, 178, 255}},
		{"haproxy", "HAProxy, best maxconn for each load", color.RGBA{213, 94, 0, 255}},
		{"cluster", "node:cluster", color.RGBA{0, 158, 115, 255}},
		{"node", "one Node process", color.RGBA{100, 100, 100, 255}},
	} {
		xys := plotter.XYs{{}}
		for _, c := range contests {
			if t, ok := c.best(series.kind); ok {
				var offered float64
				for _, flow := range c.flows {
					offered += flow.Rate
				}
				// Scaling the share served takes out the luck of a short window's arrivals.
				xys = append(xys, plotter.XY{X: offered, Y: offered * float64(t.all.OnTime()) / float64(len(t.all.Samples))})
			}
		}
		if len(xys) == 1 {
			continue
		}
		line, points, err := plotter.NewLinePoints(xys)
		if err != nil {
			return err
		}
		line.Width, line.Color = 2, series.color
		points.Color, points.Shape, points.Radius = series.color, plotutil.Shape(i), 3.5
		p.Add(line, points)
		p.Legend.Add(series.label, line, points)
	}
	p.Y.Max = p.X.Max
	return p.Save(18*vg.Centimeter, 11*vg.Centimeter, path)
}
