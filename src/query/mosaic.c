/* mosaic.c: an array that is made of pieces of others. */
#include "stage.h"

static int mosaic_read(worker *w, const source *s, const box *b, cell_buffer *out) {
    const stage *mosaic = (const stage *)s;
    for (int i = 0; i < mosaic->operand_count; i++) {
        const source *piece = mosaic->operands[i].source;
        if (box_contains(&piece->domain, b)) return source_read(w, piece, b, out);
    }
    size_t count = (size_t)box_cells(b);
    cell_buffer_set_null(s->type, count, out);
    int rc = ARRAYDB_OK;
    for (int i = 0; i < mosaic->operand_count && rc == ARRAYDB_OK; i++) {
        const source *piece = mosaic->operands[i].source;
        box part;
        if (!box_intersect(&piece->domain, b, &part)) continue;
        rc = stage_read_into(w, piece, &part, source_read, b, out);
    }
    out->has_nulls = out->has_nulls && memchr(out->nulls, 1, count);
    return rc;
}

static int mosaic_narrow(worker *w, const source *s, box *b, bool *occupied) {
    const stage *mosaic = (const stage *)s;
    box filled = *b;
    *occupied = false;
    for (int i = 0; i < mosaic->operand_count; i++) {
        const source *piece = mosaic->operands[i].source;
        box part;
        bool holds_cells = box_intersect(&piece->domain, b, &part);
        int rc = holds_cells ? source_narrow(w, piece, &part, &holds_cells) : ARRAYDB_OK;
        if (rc != ARRAYDB_OK) return rc;
        if (!holds_cells) continue;
        if (!*occupied) filled = part;
        box_include(&filled, &part);
        *occupied = true;
    }
    *b = filled;
    return ARRAYDB_OK;
}

static int mosaic_summarise(worker *w, const source *s, const box *b, int parts, summary *out,
                            bool *known) {
    const stage *mosaic = (const stage *)s;
    for (int i = 0; i < mosaic->operand_count; i++) {
        const source *piece = mosaic->operands[i].source;
        if (!piece->methods->summarise || !box_contains(&piece->domain, b)) continue;
        return piece->methods->summarise(w, piece, b, parts, out, known);
    }
    return ARRAYDB_OK;
}

/* The largest piece sets the tiles, which grow where it is too thin to fill one. */
static int mosaic_prepare(graph *g, stage *mosaic) {
    (void)g;
    const source *largest = mosaic->operands[0].source;
    for (int i = 1; i < mosaic->operand_count; i++) {
        const source *piece = mosaic->operands[i].source;
        if (box_cells(&piece->domain) > box_cells(&largest->domain)) largest = piece;
    }
    mosaic->source.tiles = largest->tiles;
    plan_fit_tiles(&mosaic->source.tiles, &mosaic->source.domain);
    return ARRAYDB_OK;
}

node *mosaic_node(graph *g, arraydb_type type, const box *domain, const operand *pieces,
                  int count) {
    static const stage_kind kind = {
        "mosaic",
        {.read = mosaic_read, .narrow = mosaic_narrow, .summarise = mosaic_summarise},
        mosaic_prepare,
    };
    stage *mosaic = stage_new(g, sizeof *mosaic, &kind, type, domain, count);
    if (mosaic) memcpy(mosaic->operands, pieces, (size_t)count * sizeof *pieces);
    return node_cells(g, mosaic, NULL);
}
