package logfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func must(t interface{ Fatal(...any) }, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

// written is how much of each file these tests ever write to.
const written = 64 * blockSize

func start(t interface{ Fatal(...any) }, folder string) (files [2][]byte) {
	for i, name := range Names {
		f, err := os.Open(filepath.Join(folder, name))
		must(t, err)
		files[i] = make([]byte, written)
		_, err = f.ReadAt(files[i], 0)
		must(t, errors.Join(err, f.Close()))
	}
	return files
}

func overwrite(t interface{ Fatal(...any) }, folder string, file int, data []byte) {
	must(t, withFile(filepath.Join(folder, Names[file]), 0, func(f *os.File) error {
		_, err := f.WriteAt(data, 0)
		return err
	}))
}

func TestAPowerCutKeepsEveryEarlierWriteAndTheLastWholeOrNotAtAll(t *testing.T) {
	folder := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		body := func() []byte {
			return bytes.Repeat([]byte{rapid.Byte().Draw(t, "byte")}, rapid.IntRange(1, 3*blockSize).Draw(t, "size"))
		}
		want := [][]byte{body()}
		log, err := Create(folder, want[0])
		must(t, err)
		for range rapid.IntRange(1, 4).Draw(t, "writes") {
			before, data := start(t, folder), body()
			next, file := append(slices.Clone(want), data), log.current
			if rapid.Bool().Draw(t, "image") {
				next, file = [][]byte{data}, 1-file
				must(t, log.Replace(data))
			} else {
				must(t, log.Append(data))
			}
			if rapid.Bool().Draw(t, "survives") {
				want = next
				continue
			}
			// Any of the write's sectors may be missing, and the other file is not yet wiped.
			torn, lost := start(t, folder)[file], rapid.Uint64().Draw(t, "lost sectors")
			for at := 0; at < written; at += 512 {
				if lost>>(at/512%64)&1 != 0 {
					copy(torn[at:at+512], before[file][at:])
				}
			}
			overwrite(t, folder, file, torn)
			overwrite(t, folder, 1-file, before[1-file])
			var found [][]byte
			log, found, err = Open(folder)
			if err != nil || !slices.EqualFunc(found, want, bytes.Equal) && !slices.EqualFunc(found, next, bytes.Equal) {
				t.Fatalf("%d writes, not %d or %d: %v", len(found), len(want), len(next), err)
			}
			want = found
		}
	})
}

func TestAnImageLeavesNothingOfTheOldLog(t *testing.T) {
	folder := t.TempDir()
	log, err := Create(folder, []byte("a password"))
	must(t, err)
	must(t, errors.Join(log.Append([]byte("a password")), log.Replace([]byte("none"))))
	if files := start(t, folder); bytes.Contains(slices.Concat(files[:]...), []byte("password")) {
		t.Error("it is still on the disk")
	}
}

func TestAWipeThatAPowerCutHasUndoneIsRepeated(t *testing.T) {
	folder := t.TempDir()
	log, err := Create(folder, []byte("a password"))
	must(t, err)
	old := start(t, folder)[0]
	must(t, log.Replace([]byte("none")))
	overwrite(t, folder, 0, old)
	if _, _, err := Open(folder); err != nil || bytes.Contains(start(t, folder)[0], []byte("password")) {
		t.Errorf("it is still on the disk: %v", err)
	}
}

func TestACopyOpensAsTheLogDoes(t *testing.T) {
	folder, copied := t.TempDir(), t.TempDir()
	log, err := Create(folder, []byte("old"))
	must(t, err)
	must(t, errors.Join(log.Replace([]byte("image")), log.Append([]byte("write")), log.CopyTo(copied)))
	if _, bodies, err := Open(copied); err != nil || string(bytes.Join(bodies, []byte(" "))) != "image write" {
		t.Errorf("%q, %v", bodies, err)
	}
}

func TestWhatIsNoLogOfThisFormatIsToldApart(t *testing.T) {
	folder := t.TempDir()
	if _, _, err := Open(folder); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("an empty folder: %v", err)
	}
	_, err := Create(folder, []byte("image"))
	must(t, err)
	first := start(t, folder)[0]
	binary.BigEndian.PutUint32(first[len(magic):], format+1)
	binary.BigEndian.PutUint32(first[headerSize-4:], crc32.ChecksumIEEE(first[:headerSize-4]))
	overwrite(t, folder, 0, first)
	if _, _, err := Open(folder); !errors.Is(err, ErrNewer) {
		t.Errorf("a later format: %v", err)
	}
	must(t, os.Remove(filepath.Join(folder, Names[1])))
	if _, _, err := Open(folder); !errors.Is(err, ErrDamaged) {
		t.Errorf("a lost file: %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(slices.Concat(header{Generation: 1}.frame([]byte("image")), header{Generation: 1, Sequence: 1}.frame([]byte("write"))))
	f.Fuzz(func(t *testing.T, data []byte) {
		if c, err := parse(data); err == nil && (len(c.bodies) == 0 || c.last.Sequence != uint64(len(c.bodies)-1)) {
			t.Errorf("%d bodies end in number %d", len(c.bodies), c.last.Sequence)
		}
	})
}
