package picture

import (
	"bytes"
	"context"
	"errors"
	"image"
	"image/color"
	"image/draw"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
)

var encoders = map[string]func(io.Writer, image.Image) error{
	"image/png":  png.Encode,
	"image/gif":  func(w io.Writer, m image.Image) error { return gif.Encode(w, m, nil) },
	"image/jpeg": func(w io.Writer, m image.Image) error { return jpeg.Encode(w, m, nil) },
}

func encode(t testing.TB, mimeType string, m image.Image) Picture {
	var file bytes.Buffer
	err := encoders[mimeType](&file, m)
	p, isPicture := Read(file.Bytes())
	if err != nil || !isPicture || p.MIMEType != mimeType {
		t.Fatalf("%s was read as %q: %v", mimeType, p.MIMEType, err)
	}
	return p
}

func scale(t *testing.T, p Picture) (Picture, image.Image) {
	t.Helper()
	scaled, err := p.Scale(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	decoded, format, err := image.Decode(bytes.NewReader(scaled.Data))
	if err != nil || "image/"+format != scaled.MIMEType || !scaled.AnyModelTakes() || len(scaled.Data) > MaxCopyBytes {
		t.Fatalf("got %d bytes of %s: %v", len(scaled.Data), format, err)
	}
	return scaled, decoded
}

func TestOnlyAWholeFileIsAPicture(t *testing.T) {
	for mimeType := range encoders {
		whole := encode(t, mimeType, image.NewGray(image.Rect(0, 0, MaxSide, 1)))
		for size := range len(whole.Data) {
			if _, isPicture := Read(whole.Data[:size]); isPicture {
				t.Errorf("%s, %d of %d bytes, is a picture", mimeType, size, len(whole.Data))
			}
		}
		wider := encode(t, mimeType, image.NewGray(image.Rect(0, 0, MaxSide+1, 1)))
		if whole.AnyModelTakes() == (mimeType == "image/gif") || wider.AnyModelTakes() {
			t.Errorf("%s: any model takes it: %v, and a wider one: %v", mimeType, whole.AnyModelTakes(), wider.AnyModelTakes())
		}
	}
}

func TestAWidePictureKeepsItsThinLines(t *testing.T) {
	wide := image.NewRGBA(image.Rect(0, 0, 4*MaxSide, 40))
	draw.Draw(wide, wide.Rect, image.White, image.Point{}, draw.Src)
	draw.Draw(wide, image.Rect(4001, 0, 4002, 40), image.Black, image.Point{}, draw.Src)
	for mimeType := range encoders {
		_, small := scale(t, encode(t, mimeType, wide))
		gray := func(x int) uint8 { return color.GrayModel.Convert(small.At(x, 5)).(color.Gray).Y }
		if small.Bounds().Size() != image.Pt(MaxSide, 10) || gray(1000) > 210 || gray(900) < 250 {
			t.Errorf("%s: %v, with a line of %d on %d", mimeType, small.Bounds(), gray(1000), gray(900))
		}
	}
}

func TestTransparencyBecomesWhite(t *testing.T) {
	if got := shrink(image.NewNRGBA(image.Rect(0, 0, 4, 4)), 2).RGBAAt(1, 1); got != (color.RGBA{255, 255, 255, 255}) {
		t.Errorf("got %v", got)
	}
}

func TestNoiseIsShrunkUntilItFits(t *testing.T) {
	noise := image.NewGray(image.Rect(0, 0, 1000, 1000))
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise.Pix)
	if scaled, _ := scale(t, encode(t, "image/png", noise)); scaled.Width >= 1000 || scaled.Width < 500 {
		t.Errorf("it is %d wide", scaled.Width)
	}
}

func TestAPhotographStaysTheSameWayUp(t *testing.T) {
	const others, exif = "\xff\xe0\x00\x04hi", "\xff\xe1\x00\x0aExif\x00\x00MM"
	photo := encode(t, "image/jpeg", image.NewGray(image.Rect(0, 0, MaxSide+1, 8)))
	photo.Data = slices.Insert(photo.Data, 2, []byte(others+exif)...)
	if scaled, _ := scale(t, photo); !bytes.HasPrefix(scaled.Data[2:], []byte(exif)) {
		t.Errorf("it begins with %q", scaled.Data[:20])
	}
}

func TestDecodingIsBounded(t *testing.T) {
	if _, err := (Picture{Width: 5001, Height: 5000}).Scale(t.Context()); err == nil || errors.Is(err, image.ErrFormat) {
		t.Errorf("too many pixels gave %v", err)
	}

	// Each of these scans takes 55 bytes, and a pass over the whole picture.
	const (
		frame = "\xff\xd8\xff\xc2\x00\x0b\x08\x13\x88\x13\x88\x01\x01\x11\x00"
		table = "\xff\xc4\x00\x14\x10\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\xe0"
		scan  = "\xff\xda\x00\x08\x01\x01\x00\x01\x3f\x00"
	)
	emptyBlocks := bytes.Repeat([]byte{0}, 45)
	crafted, isPicture := Read(slices.Concat([]byte(frame+table), bytes.Repeat(append([]byte(scan), emptyBlocks...), 100_000), []byte("\xff\xd9")))
	ctx, cancel := context.WithTimeout(t.Context(), decodeTime/20)
	defer cancel()
	if _, err := crafted.Scale(ctx); !isPicture || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a crafted JPEG gave %v", err)
	}
}

func TestScaleBytesCoversWhatIsAllocated(t *testing.T) {
	p := encode(t, "image/png", image.NewNRGBA64(image.Rect(0, 0, 2500, 1000)))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := p.Scale(t.Context())
	runtime.ReadMemStats(&after)
	if allocated := int64(after.TotalAlloc - before.TotalAlloc); err != nil || allocated > p.ScaleBytes() {
		t.Errorf("%d bytes, against %d: %v", allocated, p.ScaleBytes(), err)
	}
}

func FuzzScale(f *testing.F) {
	for mimeType := range encoders {
		f.Add(encode(f, mimeType, image.NewGray(image.Rect(0, 0, 9, 3))).Data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		p, isPicture := Read(data)
		if !isPicture || p.Pixels() > 1<<20 {
			return
		}
		scaled, err := p.Scale(t.Context())
		if again, isPicture := Read(scaled.Data); err == nil && (!isPicture || !again.AnyModelTakes()) {
			t.Errorf("the copy is %d by %d", again.Width, again.Height)
		}
	})
}
