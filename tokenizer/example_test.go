package tokenizer_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/opkit/opkit/tokenizer"
)

func Example() {
	t, err := tokenizer.LoadFile("testdata/wordpiece.json")
	if err != nil {
		log.Fatal(err)
	}
	text := "Hello, Genève!"
	encoding, err := t.Encode(context.Background(), text)
	if err != nil {
		log.Fatal(err)
	}
	for i, id := range encoding.IDs {
		token, _ := t.Token(id)
		span := encoding.Offsets[i]
		fmt.Printf("%d %s %q\n", id, token, text[span.Start:span.End])
	}
	fmt.Println(t.Decode(encoding.IDs))
	// Output:
	// 2 [CLS] ""
	// 251 hello "Hello"
	// 11 , ","
	// 369 genev "Genèv"
	// 143 ##e "e"
	// 5 ! "!"
	// 3 [SEP] ""
	// hello, geneve!
}

func ExampleTokenizer_EncodePairs() {
	t, err := tokenizer.Load(os.DirFS("testdata"), "wordpiece.json")
	if err != nil {
		log.Fatal(err)
	}
	pad, _ := t.ID("[PAD]")
	t = t.WithTruncation(tokenizer.Truncation{MaxLength: 8, Strategy: tokenizer.OnlySecond}).
		WithPadding(tokenizer.Padding{ToLongest: true, ID: pad})
	batch, err := t.EncodePairs(context.Background(), []tokenizer.Pair{
		{First: "cat", Second: "the cat sat on the mat"},
		{First: "cat", Second: "hello"},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, e := range batch {
		fmt.Println(t.DecodeWithSpecialTokens(e.IDs), e.TypeIDs, e.AttentionMask)
	}
	// Output:
	// [CLS] cat [SEP] the cat sat on [SEP] [0 0 0 1 1 1 1 1] [1 1 1 1 1 1 1 1]
	// [CLS] cat [SEP] hello [SEP] [PAD] [PAD] [PAD] [0 0 0 1 1 0 0 0] [1 1 1 1 1 0 0 0]
}

// A text that is too long for a model is read in windows that overlap.
func ExampleTruncation() {
	t, err := tokenizer.LoadFile("testdata/wordpiece.json")
	if err != nil {
		log.Fatal(err)
	}
	t = t.WithTruncation(tokenizer.Truncation{MaxLength: 6, KeepOverflow: true, Stride: 1})
	encoding, err := t.Encode(context.Background(), "the cat sat on the mat and the cats")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(t.Decode(encoding.IDs))
	for _, window := range encoding.Overflow {
		fmt.Println(t.Decode(window.IDs))
	}
	// Output:
	// the cat sat on
	// on the mat and
	// and the cats
}
