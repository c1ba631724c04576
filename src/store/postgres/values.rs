//! Integers, text and null, to and from PostgreSQL.

use std::error::Error;

use bytes::BytesMut;
use rusqlite::types::Value;
use tokio_postgres::types::{IsNull, ToSql, Type, to_sql_checked};

use crate::store::sql::{Param, Row, storable};

#[derive(Debug)]
pub enum BoundValue {
    Null,
    Integer(i64),
    Text(String),
}

impl From<&Param<'_>> for BoundValue {
    fn from(param: &Param) -> Self {
        match *param {
            Param::Integer(Some(integer)) => Self::Integer(integer),
            Param::Text(Some(text)) => Self::Text(storable(text).into()),
            Param::Integer(None) | Param::Text(None) => Self::Null,
        }
    }
}

impl BoundValue {
    pub fn sql_type(&self) -> Type {
        match self {
            Self::Null => Type::UNKNOWN,
            Self::Integer(_) => Type::INT8,
            Self::Text(_) => Type::TEXT,
        }
    }
}

impl ToSql for BoundValue {
    fn to_sql(
        &self,
        of: &Type,
        out: &mut BytesMut,
    ) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        match self {
            Self::Null => Ok(IsNull::Yes),
            Self::Integer(integer) => integer.to_sql(of, out),
            Self::Text(text) => text.to_sql(of, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

pub fn read(row: &tokio_postgres::Row) -> Result<Row, tokio_postgres::Error> {
    let cell = |(index, column): (usize, &tokio_postgres::Column)| {
        Ok(match *column.type_() {
            Type::INT8 => row.try_get::<_, Option<i64>>(index)?.into(),
            Type::INT4 => row.try_get::<_, Option<i32>>(index)?.map(i64::from).into(),
            _ => Value::from(row.try_get::<_, Option<String>>(index)?),
        })
    };
    row.columns().iter().enumerate().map(cell).collect::<Result<_, _>>().map(Row)
}
