/* caption.c: changes only spellings whose meaning is sure, and leaves any other as it is. */
#include "caption.h"

#include "../format/cf.h"
#include "ticks.h"

#define CAPTION_UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define CAPTION_LOWER "abcdefghijklmnopqrstuvwxyz"
#define CAPTION_DIGITS "0123456789"
#define CAPTION_WORD_SIZE 24
#define CAPTION_LONGEST_SYMBOL 4

/* Whether some bytes are one of the words of a list. */
static bool caption_is_listed(const char *text, size_t size, const char *words) {
    char word[CAPTION_WORD_SIZE] = {0};
    if (size >= sizeof word) return false;
    for (size_t i = 0; i < size; i++) {
        word[i] = (char)(text[i] == ' ' ? '_' : text[i]);
    }
    return cf_is_one_of(word, words);
}

/* ---- Units ---- */

static const char *caption_usual_symbol(const char *units) {
    static const char *const symbols[][2] = {
        {"m", "meter meters metre metres"},
        {"km", "kilometer kilometers kilometre kilometres"},
        {"ft", "foot feet"},
        {"K", "kelvin degk deg_k degree_k degrees_k"},
        {CAPTION_CELSIUS, "degc deg_c degree_c degrees_c celsius degree_celsius degrees_celsius"},
        {CAPTION_FAHRENHEIT, "degf deg_f degree_f degrees_f fahrenheit"},
        {"mbar", "millibar millibars"},
        {"%", "percent"},
        {"m/s", "m/s"},
        {"W/m2", "w/m2"},
        {"g/kg", "gr/kg"},
    };
    for (size_t i = 0; i < BASE_COUNT(symbols); i++) {
        if (caption_is_listed(units, strlen(units), symbols[i][1])) return symbols[i][0];
    }
    return units;
}

/* The size of the power after a word, as in "s**-1", "m^2", "s-1" or "m2" but not "CO2"; else 0. */
static size_t caption_power_size(const char *word, size_t size) {
    const char *after = word + size;
    size_t mark = after[0] == '^' ? 1 : strncmp(after, "**", 2) == 0 ? 2 : 0;
    size_t sign = after[mark] == '-';
    size_t end = mark + sign + 1;
    if (strspn(after + mark + sign, CAPTION_DIGITS) != 1 || !strchr(" /)", after[end])) return 0;
    bool is_power = mark > 0 || (sign && size <= CAPTION_LONGEST_SYMBOL) ||
                    caption_is_listed(word, size, "m mm cm km s");
    return is_power ? end : 0;
}

static void caption_raise_powers(worker *w, const char *units, buffer *out) {
    for (const char *at = units; *at;) {
        size_t letters = strspn(at, CAPTION_UPPER CAPTION_LOWER);
        bool is_word = letters > 0 && (at == units || !strchr(CAPTION_DIGITS ".", at[-1]));
        size_t power = is_word ? caption_power_size(at, letters) : 0;
        buffer_append(w, out, at, BASE_MAX(letters, 1));
        at += BASE_MAX(letters, 1) + power;
        if (power == 0) continue;
        buffer_format(w, out, "%s%s", at[-2] == '-' ? TICKS_RAISED_MINUS : "",
                      ticks_raised_digit(at[-1] - '0'));
    }
}

int caption_of_units(worker *w, arena *a, const char *units, const char **out) {
    *out = NULL;
    if (!units || !units[0] || cf_is_one_of(units, "1 none unknown")) return ARRAYDB_OK;
    buffer text = {0};
    caption_raise_powers(w, caption_usual_symbol(units), &text);
    if (buffer_status(&text) == ARRAYDB_OK) *out = style_caption(w, a, text.bytes, text.size);
    buffer_free(w, &text);
    return *out ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

/* ---- Names ---- */

/* Capitals alone may well be an acronym, so it also takes a plain word. */
static bool caption_shouts(const char *name) {
    static const char plain[] = "air cloudiness depth flux heat height humidity of precipitation "
                                "pressure radiation relief salinity sea speed surface temperature "
                                "wind";
    if (strpbrk(name, CAPTION_LOWER)) return false;
    for (const char *at = name; *(at += strspn(at, " -"));) {
        size_t size = strcspn(at, " -");
        if (caption_is_listed(at, size, plain)) return true;
        at += size;
    }
    return false;
}

/* Words such as SST and CO2 keep their capitals. */
static void caption_lower(char *name) {
    for (char *at = name; *(at += strspn(at, " -"));) {
        size_t size = strcspn(at, " -");
        bool is_word =
            size > 1 && strspn(at, CAPTION_UPPER) == size && strcspn(at, "AEIOUY") < size;
        for (size_t i = at == name; is_word && i < size; i++) {
            at[i] = CAPTION_LOWER[at[i] - 'A'];
        }
        at += size;
    }
}

int caption_of_array(worker *w, arena *a, const arraydb_schema *schema, const char **out) {
    const char *given = NULL;
    *out = NULL;
    int rc = cf_schema_text(w, a, schema, "long_name", &given);
    bool is_standard = !given;
    if (rc == ARRAYDB_OK && is_standard) rc = cf_schema_text(w, a, schema, "standard_name", &given);
    if (rc != ARRAYDB_OK || !given) return rc;
    char *name = arena_text(w, a, given);
    if (!name) return ARRAYDB_NOMEM;
    for (char *c = name; is_standard && *c; c++) {
        if (*c == '_') *c = ' ';
    }
    if (caption_shouts(name)) caption_lower(name);
    *out = style_caption(w, a, name, strlen(name));
    return *out ? ARRAYDB_OK : ARRAYDB_NOMEM;
}
