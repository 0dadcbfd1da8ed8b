package chars

// Byte-level vocabularies spell each byte as a visible character, its glyph. Those that are
// visible in Latin-1 stand for themselves, and the rest are numbered from U+0100.
var glyphs, glyphBytes = func() (glyphs [256]rune, bytes []byte) {
	bytes = make([]byte, 256)
	for b := range rune(256) {
		if '!' <= b && b <= '~' || b >= '¡' && b != 0xAD {
			glyphs[b], bytes[b] = b, byte(b)
		} else {
			glyphs[b], bytes = rune(len(bytes)), append(bytes, byte(b))
		}
	}
	return glyphs, bytes
}()

// Glyph returns the character that stands for a byte.
func Glyph(b byte) rune { return glyphs[b] }

// GlyphByte is the inverse of Glyph.
func GlyphByte(r rune) (b byte, ok bool) {
	if int(r) >= len(glyphBytes) {
		return 0, false
	}
	return glyphBytes[r], glyphs[glyphBytes[r]] == r
}
