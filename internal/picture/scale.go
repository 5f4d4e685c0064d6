package picture

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"image/jpeg"
	"image/png"
	"io"
	"slices"
	"time"
)

const (
	// MaxPixels is the area of the largest picture that is scaled. A figure of 20 by 12 inches at 300 dpi is within it.
	MaxPixels = 25_000_000
	// MaxCopyBytes is the most that a copy takes. Three such fit into a tool's result.
	MaxCopyBytes = 220_000
	// decodeTime bounds the decoding of one picture, since a crafted JPEG could take hours.
	decodeTime  = 10 * time.Second
	jpegQuality = 80
)

// CheckSize fails if the picture is too large to scale.
func (p Picture) CheckSize() error {
	if p.Pixels() > MaxPixels {
		return fmt.Errorf("the picture has %d by %d pixels, and at most %d can be scaled", p.Width, p.Height, MaxPixels)
	}
	return nil
}

// ScaleBytes bounds the memory that [Picture.Scale] takes. The worst cases are an interlaced PNG with 16 bits a colour,
// and a progressive JPEG with four colours.
func (p Picture) ScaleBytes() int64 {
	const decodedBytes, copyBytes = 24, 8
	// A JPEG is decoded in blocks of up to 32 pixels a side.
	padded := int64(p.Width+32) * int64(p.Height+32)
	return decodedBytes*padded + copyBytes*min(p.Pixels(), MaxSide*MaxSide) + 8<<20
}

// Scale returns a PNG or JPEG copy within MaxSide and MaxCopyBytes. Of an animation it has the first frame.
func (p Picture) Scale(ctx context.Context) (Picture, error) {
	if err := p.CheckSize(); err != nil {
		return Picture{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, decodeTime)
	defer cancel()
	decoded, _, err := image.Decode(cancellableReader{ctx, bytes.NewReader(p.Data)})
	if err != nil {
		return Picture{}, fmt.Errorf("the picture could not be decoded: %w", err)
	}
	if decoded.Bounds().Empty() {
		return Picture{}, errors.New("the picture is empty")
	}

	// Each round is smaller than the last, so even noise comes to fit.
	small := shrink(decoded.(image.RGBA64Image), MaxSide)
	for {
		scaled := p.encodeLike(small)
		if len(scaled.Data) <= MaxCopyBytes {
			return scaled, nil
		}
		small = shrink(small, max(scaled.Width, scaled.Height)*3/4)
	}
}

// encodeLike encodes a copy of p: as a PNG, which keeps text sharp, unless p is a JPEG or a PNG would be too large.
// Writing to a buffer cannot fail.
func (p Picture) encodeLike(small *image.RGBA) Picture {
	scaled := Picture{MIMEType: "image/png", Width: small.Rect.Dx(), Height: small.Rect.Dy()}
	var encoded bytes.Buffer
	if p.MIMEType != "image/jpeg" {
		_ = png.Encode(&encoded, small)
		scaled.Data = encoded.Bytes()
		if len(scaled.Data) <= MaxCopyBytes {
			return scaled
		}
		encoded.Reset()
	}
	_ = jpeg.Encode(&encoded, small, &jpeg.Options{Quality: jpegQuality})
	scaled.MIMEType = "image/jpeg"
	scaled.Data = slices.Insert(encoded.Bytes(), 2, p.exifSegment()...)
	return scaled
}

// exifSegment returns the segment of a JPEG that says which way up a photograph is, or nil.
func (p Picture) exifSegment() []byte {
	if p.MIMEType != "image/jpeg" {
		return nil
	}
	// Each segment is 0xff, a marker byte, and a length that counts itself. Those for applications come first.
	const firstApplicationMarker, exifMarker = 0xe0, 0xe1
	for rest := p.Data[2:]; len(rest) >= 4 && rest[0] == 0xff && rest[1] >= firstApplicationMarker; {
		end := 2 + int(binary.BigEndian.Uint16(rest[2:]))
		if end < 4 || end > len(rest) {
			break
		}
		if rest[1] == exifMarker && bytes.HasPrefix(rest[4:end], []byte("Exif\x00")) {
			return rest[:end]
		}
		rest = rest[end:]
	}
	return nil
}

// shrink fits a picture into a square, on white. Each new pixel is the mean of those that it covers, so that a thin
// line stays visible. golang.org/x/image/draw either skips pixels or takes 32 bytes for each.
func shrink(from image.RGBA64Image, side int) *image.RGBA {
	bounds := from.Bounds()
	longest := max(bounds.Dx(), bounds.Dy(), side)
	width := max(bounds.Dx()*side/longest, 1)
	height := max(bounds.Dy()*side/longest, 1)
	to := image.NewRGBA(image.Rect(0, 0, width, height))
	for y := range height {
		for x := range width {
			covered := image.Rect(x*bounds.Dx()/width, y*bounds.Dy()/height, (x+1)*bounds.Dx()/width, (y+1)*bounds.Dy()/height)
			mean := meanOnWhite(from, covered.Add(bounds.Min))
			copy(to.Pix[to.PixOffset(x, y):], mean[:])
		}
	}
	return to
}

func meanOnWhite(from image.RGBA64Image, area image.Rectangle) (rgba [4]uint8) {
	var sums [3]int
	for y := area.Min.Y; y < area.Max.Y; y++ {
		for x := area.Min.X; x < area.Max.X; x++ {
			// The colours have been multiplied by the alpha, so white adds what that leaves.
			pixel := from.RGBA64At(x, y)
			white := 0xffff - int(pixel.A)
			sums[0] += int(pixel.R) + white
			sums[1] += int(pixel.G) + white
			sums[2] += int(pixel.B) + white
		}
	}
	for i, sum := range sums {
		rgba[i] = uint8(sum / (area.Dx() * area.Dy()) >> 8) //nolint:gosec // The mean has 16 bits.
	}
	rgba[3] = 0xff
	return rgba
}

// A cancellableReader stops a decoder, which takes no context. It gives little at a time, because a few bytes of a
// progressive JPEG can cost a pass over the whole picture.
type cancellableReader struct {
	ctx  context.Context
	from io.Reader
}

func (r cancellableReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.from.Read(p[:min(len(p), 128)])
}
