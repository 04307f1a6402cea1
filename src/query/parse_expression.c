/* parse_expression.c: operators by their precedence, literals, casts and subsets. */
#include "parser.h"

#include <math.h>

typedef enum parse_level {
    PARSE_INTERVAL = 1,
    PARSE_OVERLAY,
    PARSE_OR,
    PARSE_AND,
    PARSE_NOT,
    PARSE_IS,
    PARSE_COMPARISON,
    PARSE_SUM,
    PARSE_EXTREME,
    PARSE_PRODUCT,
    PARSE_OPERAND
} parse_level;

typedef struct parse_operator {
    const char *words;
    const char *call; /* the function that it stands for */
    parse_level level;
    bool is_postfix;
} parse_operator;

static const parse_operator parse_operators[] = {
    {"*", "*", PARSE_PRODUCT, false},
    {"/", "/", PARSE_PRODUCT, false},
    {"max", "max", PARSE_EXTREME, false},
    {"min", "min", PARSE_EXTREME, false},
    {"+", "+", PARSE_SUM, false},
    {"-", "-", PARSE_SUM, false},
    {"=", "=", PARSE_COMPARISON, false},
    {"==", "=", PARSE_COMPARISON, false},
    {"!=", "!=", PARSE_COMPARISON, false},
    {"<>", "!=", PARSE_COMPARISON, false},
    {"<", "<", PARSE_COMPARISON, false},
    {"<=", "<=", PARSE_COMPARISON, false},
    {">", ">", PARSE_COMPARISON, false},
    {">=", ">=", PARSE_COMPARISON, false},
    {"is null", "is null", PARSE_IS, true},
    {"is not null", "is not null", PARSE_IS, true},
    {"is", "is", PARSE_IS, false},
    {"and", "and", PARSE_AND, false},
    {"or", "or", PARSE_OR, false},
    {"xor", "xor", PARSE_OR, false},
    {"overlay", "overlay", PARSE_OVERLAY, false},
    {":", NULL, PARSE_INTERVAL, false},
};

static syntax *parse_from_level(parser *p, parse_level level);

static const parse_operator *parse_operator_at(parser *p, int distance) {
    for (size_t i = 0; i < BASE_COUNT(parse_operators); i++) {
        if (parser_sees(p, distance, parse_operators[i].words)) return &parse_operators[i];
    }
    return NULL;
}

static bool parse_sees_any(parser *p, int distance, const char *const *words, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (parser_sees(p, distance, words[i])) return true;
    }
    return false;
}

static bool parse_sees_reserved(parser *p, int distance) {
    static const char *const reserved[] = {"select", "from", "where", "as", "when", "then",
                                           "else",   "end",  "and",   "or", "xor",  "along"};
    return parse_sees_any(p, distance, reserved, BASE_COUNT(reserved));
}

bool parse_sees_operand(parser *p, int distance) {
    static const char *const openers[] = {"(", "{"};
    static const char *const followers[] = {"max",    "min",    "is", "overlay",  "values",
                                            "using",  "with",   "by", "weighted", "into",
                                            "tiling", "assign", "of", "storage"};
    token_kind kind = parser_peek(p, distance)->kind;
    if (kind == TOKEN_SYMBOL) {
        return parse_sees_any(p, distance, openers, BASE_COUNT(openers)) ||
               (distance + 1 < PARSER_LOOKAHEAD && parser_sees(p, distance, "< ["));
    }
    return kind != TOKEN_END && !parse_sees_reserved(p, distance) &&
           !parse_sees_any(p, distance, followers, BASE_COUNT(followers));
}

/* ---- Literals ---- */

static bool parse_integer_fits(arraydb_type type, uint64_t magnitude, bool negative) {
    uint64_t greatest = UINT64_MAX >> (64 - 8 * type_size(type) + type_is_signed(type));
    return magnitude <= greatest + (negative ? 1 : 0);
}

/* With no suffix, an integer is the first of int32, int64 and uint64 that holds it. */
static syntax *parse_number(parser *p, bool negative) {
    syntax *s = parser_make(p, SYNTAX_NUMBER, NULL);
    if (negative) parser_take(p);
    token written = parser_take(p);
    if (!s || p->status != ARRAYDB_OK) return NULL;
    s->type = written.type;
    if (type_is_float(s->type)) {
        s->number.f = negative ? -written.number.f : written.number.f;
        return s;
    }
    uint64_t magnitude = written.number.u;
    if (!written.typed && parse_integer_fits(ARRAYDB_INT64, magnitude, negative)) {
        s->type =
            parse_integer_fits(ARRAYDB_INT32, magnitude, negative) ? ARRAYDB_INT32 : ARRAYDB_INT64;
    }
    if (negative) s->type = type_integer(type_size(s->type), true);
    if (!parse_integer_fits(s->type, magnitude, negative)) {
        return parser_fail(p, s->at, "%s%s does not fit %s", negative ? "-" : "", written.text,
                           type_name(s->type));
    }
    s->number.u = negative ? 0 - magnitude : magnitude;
    return s;
}

static syntax *parse_named_constant(parser *p) {
    static const struct {
        const char *word;
        arraydb_type type;
        number value;
    } constants[] = {
        {"true", ARRAYDB_BOOL, {.u = 1}},
        {"false", ARRAYDB_BOOL, {.u = 0}},
        {"nan", ARRAYDB_FLOAT64, {.f = NAN}},
        {"nanf", ARRAYDB_FLOAT32, {.f = NAN}},
        {"inf", ARRAYDB_FLOAT64, {.f = INFINITY}},
        {"inff", ARRAYDB_FLOAT32, {.f = INFINITY}},
        {"null", ARRAYDB_NULL, {0}},
    };
    for (size_t i = 0; i < BASE_COUNT(constants); i++) {
        if (!parser_sees(p, 0, constants[i].word)) continue;
        bool is_null = constants[i].type == ARRAYDB_NULL;
        syntax *s = parser_make(p, is_null ? SYNTAX_NULL : SYNTAX_NUMBER, NULL);
        parser_take(p);
        if (!s) return NULL;
        s->type = constants[i].type;
        s->number = constants[i].value;
        return s;
    }
    return NULL;
}

static syntax *parse_list(parser *p) {
    syntax *list = parser_make(p, SYNTAX_LIST, NULL);
    parser_expect(p, "[");
    do {
        parser_add(p, list, parse_expression(p));
    } while (parser_accept(p, ","));
    if (!parser_accept(p, "]")) return parser_expected(p, "\",\" or \"]\"");
    return list;
}

static syntax *parse_struct(parser *p) {
    syntax *s = parser_make(p, SYNTAX_STRUCT, NULL);
    parser_accept(p, "struct");
    parser_expect(p, "{");
    do {
        syntax *field = parse_expression(p);
        if (parser_sees(p, 0, "as")) {
            field = parser_add(p, parser_make(p, SYNTAX_CLAUSE, "as"), field);
            parser_take(p);
            parser_add(p, field, parser_name(p, "the name of a field"));
        }
        parser_add(p, s, field);
    } while (parser_accept(p, ","));
    if (!parser_accept(p, "}")) return parser_expected(p, "\",\" or \"}\"");
    return s;
}

static syntax *parse_array_literal(parser *p) {
    syntax *s = parser_make(p, SYNTAX_ARRAY, NULL);
    parser_take(p);
    parser_add(p, s, parse_list(p));
    do {
        parser_add(p, s, parse_operand(p));
    } while (parser_accept(p, ",") || parser_accept(p, ";"));
    if (!parser_sees(p, 0, ">")) return parser_expected(p, "\",\" or \">\"");
    p->last_read.closes_operand = true;
    parser_take(p);
    return s;
}

/* Syntax that is just the next token. */
static syntax *parse_single(parser *p, syntax_kind kind) {
    syntax *s = parser_make(p, kind, parser_peek(p, 0)->text);
    token taken = parser_take(p);
    if (s) s->number = taken.number;
    return s;
}

syntax *parse_parameter(parser *p) {
    p->parameter_count = BASE_MAX(p->parameter_count, (int)parser_peek(p, 0)->number.u);
    return parse_single(p, SYNTAX_PARAMETER);
}

static syntax *parse_primary(parser *p) {
    const token *next = parser_peek(p, 0);
    switch (next->kind) {
    case TOKEN_NUMBER:
        return parse_number(p, false);
    case TOKEN_TEXT:
        return parse_single(p, SYNTAX_TEXT);
    case TOKEN_PARAMETER:
        return parse_parameter(p);
    case TOKEN_QUOTED_NAME:
        return parse_form(p);
    default:
        break;
    }
    if (parser_accept(p, "(")) {
        syntax *inner = parse_expression(p);
        parser_expect(p, ")");
        return inner;
    }
    if (parser_sees(p, 0, "[")) return parse_list(p);
    if (parser_sees(p, 0, "*")) return parse_single(p, SYNTAX_STAR);
    if (parser_sees(p, 0, "{") || parser_sees(p, 0, "struct {")) return parse_struct(p);
    if (parser_sees(p, 0, "< [")) return parse_array_literal(p);
    if (next->kind != TOKEN_WORD || parse_sees_reserved(p, 0)) {
        return parser_expected(p, "an expression");
    }
    syntax *constant = parse_named_constant(p);
    return constant ? constant : parse_form(p);
}

/* ---- Operands ---- */

static syntax *parse_field(parser *p, syntax *owner) {
    parser_take(p);
    const token *next = parser_peek(p, 0);
    bool by_number = next->kind == TOKEN_NUMBER && !next->typed;
    syntax *field = by_number ? parse_single(p, SYNTAX_FIELD) : parser_name(p, "a field");
    if (!field) return NULL;
    field->kind = SYNTAX_FIELD;
    if (by_number) field->text = NULL;
    return parser_add(p, field, owner);
}

static syntax *parse_postfix(parser *p, syntax *s) {
    while (s) {
        if (parser_sees(p, 0, ".")) {
            s = parse_field(p, s);
        } else if (parser_sees(p, 0, "[")) {
            s = parser_add(p, parser_make(p, SYNTAX_SUBSET, NULL), s);
            s = parser_add(p, s, parse_list(p));
        } else if (parser_sees(p, 0, "null values")) {
            s = parser_add(p, parser_make(p, SYNTAX_CALL, "null values"), s);
            parser_accept(p, "null values");
            s = parser_add(p, s, parse_list(p));
        } else {
            break;
        }
    }
    return s;
}

syntax *parse_type_name(parser *p) {
    bool is_short = parser_sees(p, 0, "unsigned short");
    if (!is_short && !parser_sees(p, 0, "unsigned long")) return parser_name(p, "a type");
    syntax *name = parser_make(p, SYNTAX_NAME, is_short ? "ushort" : "ulong");
    parser_take(p);
    parser_take(p);
    return name;
}

/* `(name) -1` is a cast only if the name is one of our own types. */
static bool parse_sees_cast(parser *p) {
    if (!parser_sees(p, 0, "(") || parser_peek(p, 1)->kind != TOKEN_WORD) return false;
    if (parser_sees(p, 1, "unsigned")) return true;
    if (!parser_sees(p, 2, ")")) return false;
    if (syntax_type_named(parser_peek(p, 1)->text)) return true;
    return parse_sees_operand(p, 3) && !parser_sees(p, 3, "null values");
}

static syntax *parse_prefixed(parser *p) {
    if (parser_sees(p, 0, "-") && parser_peek(p, 1)->kind == TOKEN_NUMBER) {
        return parse_postfix(p, parse_number(p, true));
    }
    if (parser_accept(p, "+")) return parse_operand(p);
    if (parser_sees(p, 0, "-") || parser_sees(p, 0, "not")) {
        bool is_not = parser_sees(p, 0, "not");
        syntax *call = parser_make(p, SYNTAX_CALL, is_not ? "not" : "unary -");
        parser_take(p);
        syntax *s = parse_from_level(p, is_not ? PARSE_NOT : PARSE_OPERAND);
        bool is_float = s && s->kind == SYNTAX_NUMBER && type_is_float(s->type);
        if (is_not || !is_float) return parser_add(p, call, s);
        s->number.f = -s->number.f; /* -inf is a literal too */
        return s;
    }
    if (!parse_sees_cast(p)) return parse_postfix(p, parse_primary(p));
    parser_take(p);
    syntax *cast = parse_type_name(p);
    parser_expect(p, ")");
    if (cast) cast->kind = SYNTAX_CAST;
    return parser_add(p, cast, parse_operand(p));
}

syntax *parse_operand(parser *p) {
    if (p->depth >= SYNTAX_MAX_DEPTH) return parser_too_deep(p, parser_peek(p, 0)->at);
    p->depth++;
    syntax *s = parse_prefixed(p);
    p->depth--;
    return p->status == ARRAYDB_OK ? s : NULL;
}

/* ---- Operators ---- */

static syntax *parse_from_level(parser *p, parse_level level) {
    syntax *left = parse_operand(p);
    while (left) {
        const parse_operator *next = parse_operator_at(p, 0);
        if (!next || next->level < level) break;
        syntax *call = parser_make(p, next->call ? SYNTAX_CALL : SYNTAX_INTERVAL, next->call);
        parser_accept(p, next->words);
        left = parser_add(p, call, left);
        if (!next->is_postfix) left = parser_add(p, left, parse_from_level(p, next->level + 1));
    }
    return left;
}

syntax *parse_expression(parser *p) {
    return parse_from_level(p, PARSE_INTERVAL);
}
