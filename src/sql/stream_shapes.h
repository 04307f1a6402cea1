/* stream_shapes.h: the table-valued functions that analyse a whole record table. */
#ifndef SQL_STREAM_SHAPES_H
#define SQL_STREAM_SHAPES_H

#include "stream_function.h"

INTERNAL int stream_shapes_register(sql_connection *connection);
INTERNAL int stream_census_register(sql_connection *connection);

#endif
