//! What one reconciliation has found out. An answer stands until a write of our own touches it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use kadenz_api::ObjectId;
use kadenz_cluster::{Error, Result, side_by_side};
use kadenz_engine::{ActionId, Answer, Outcome, Query, World};
use kadenz_object::{Observed, id_of};

use super::Clients;
use super::writes::{Done, Touch};
use crate::observer::Observation;

/// A conflict that comes back more often than this is a failure.
const CONFLICTS: u32 = 5;

#[derive(Default)]
pub(crate) struct Knowledge {
    answers: HashMap<Query, Answer>,
    outcomes: HashMap<ActionId, Outcome>,
    warnings: HashMap<ObjectId, Vec<String>>,
}

impl World for Knowledge {
    fn answer(&self, query: &Query) -> Option<Answer> {
        self.answers.get(query).cloned()
    }

    fn outcome(&self, action: &ActionId) -> Option<Outcome> {
        self.outcomes.get(action).cloned()
    }

    fn warnings(&self, object: &ObjectId) -> Option<&[String]> {
        self.warnings.get(object).map(Vec::as_slice)
    }
}

impl Knowledge {
    pub async fn learn<F: Future<Output = Result<Answer>>>(
        &mut self,
        mut queries: Vec<Query>,
        answer: impl Fn(Query) -> F,
    ) -> Result<()> {
        let mut seen = HashSet::new();
        queries.retain(|query| !self.answers.contains_key(query) && seen.insert(query.clone()));
        if queries.is_empty() {
            return Err(Error::refusal("the engine asks only what it has been told")
                .hint("please report it"));
        }
        let answers = side_by_side(queries.iter().cloned().map(answer)).await?;
        self.answers.extend(queries.into_iter().zip(answers));
        Ok(())
    }

    /// As [`learn`](Self::learn), from the cluster. One list answers for many objects that are new.
    pub async fn look_up(&mut self, mut queries: Vec<Query>, clients: &Clients<'_>) -> Result<()> {
        let absent = clients.absent_among(&queries).await;
        let is_absent =
            |query: &mut Query| matches!(query, Query::Object(it) if absent.contains(&it.id));
        self.answers.extend(queries.extract_if(.., is_absent).map(|it| (it, Answer::Object(None))));
        if queries.is_empty() && !absent.is_empty() {
            return Ok(());
        }
        self.learn(queries, |query| clients.answer(query)).await
    }

    /// Takes in a round of writes. Gives the reply to the last one that changed the Instance itself.
    pub(super) fn absorb(
        &mut self,
        done: Vec<Done>,
        conflicts: &mut HashMap<ActionId, u32>,
        clients: &Clients,
    ) -> Result<Option<Arc<Observed>>> {
        let (mut touched, mut own_reply) = (HashSet::new(), None);
        let itself = Touch::Object(clients.id());
        let mut gone = HashSet::new();
        let records = self.records_after(&done);
        for Done { id, touch, result, told } in done {
            if let Touch::Object(object) = &touch {
                self.warnings.extend(told.warnings.map(|warnings| (object.clone(), warnings)));
                // A later write of the lane may have made it anew.
                let _ =
                    if told.is_gone { gone.insert(object.clone()) } else { gone.remove(object) };
            }
            let outcome = match result {
                Ok(Some(reply)) => {
                    if touch == itself {
                        own_reply = Some(Arc::clone(&reply));
                    }
                    Some(Outcome::Written(reply))
                }
                Ok(None) => Some(Outcome::Done),
                Err(error) if error.is_fenced() => return Err(error),
                Err(error) if error.is_conflict() && count(conflicts, &id) <= CONFLICTS => None,
                Err(error) => {
                    clients.driver.observer.observe(Observation::WriteFailed);
                    Some(Outcome::Failed(error.into()))
                }
            };
            touched.insert(touch);
            self.outcomes.extend(outcome.map(|outcome| (id, outcome)));
        }
        let absences = self.after_deletion_of(&gone);
        self.drop_touched(&touched);
        self.answers.extend(absences.into_iter().chain(records));
        Ok(own_reply)
    }

    /// The answers that the server's word on these deletions gives, with no new look.
    fn after_deletion_of(&self, gone: &HashSet<ObjectId>) -> Vec<(Query, Answer)> {
        let is_gone = |query: &&Query| matches!(query, Query::Object(it) if gone.contains(&it.id));
        let asked = self.answers.keys().filter(is_gone);
        asked.map(|query| (query.clone(), Answer::Object(None))).collect()
    }

    /// The list of Helm records as these writes left it, if each that touched one has told how.
    fn records_after(&self, done: &[Done]) -> Option<(Query, Answer)> {
        let mut writes = done.iter().filter(|done| done.touch.is_helm_record()).peekable();
        writes.peek()?;
        let (query, mut records) = self.answers.iter().find_map(|known| match known {
            (query @ Query::HelmRecords { .. }, Answer::Objects(it)) => Some((query, it.to_vec())),
            _ => None,
        })?;

        for Done { id, touch, result, told } in writes {
            records.retain(|record| Touch::Object(id_of(record)) != *touch);
            match (id, result) {
                (ActionId::WriteHelmRecord(_) | ActionId::MarkHelmRecord { .. }, Ok(Some(it))) => {
                    records.push(it.value.clone());
                }
                _ if told.is_gone => {}
                _ => return None,
            }
        }
        Some((query.clone(), Answer::Objects(records.into())))
    }

    fn drop_touched(&mut self, touched: &HashSet<Touch>) {
        let has = |id: &ObjectId| touched.contains(&Touch::Object(id.clone()));
        let kinds: HashSet<_> = touched.iter().map(Touch::kind).collect();
        let forgot_all = touched.contains(&Touch::State);
        self.answers.retain(|query, answer| !match (query, answer) {
            (Query::Object(target) | Query::Content(target) | Query::Fresh(target), _) => {
                has(&target.id) || (forgot_all && target.id.is("", "Secret"))
            }
            (Query::Departed(id), _) => has(id),
            (Query::Instance { namespace, name, .. }, _) => {
                has(&ObjectId::instance(namespace, name))
            }
            (Query::List { kind, .. }, _) => kinds.contains(kind.as_str()),
            (Query::Contents(_), _) => !touched.is_empty(),
            (Query::HelmRecords { .. }, _) => touched.iter().any(Touch::is_helm_record),
            (Query::OperatorVersion { .. }, _) => kinds.contains("OperatorVersion"),
            (Query::Kind { .. } | Query::NamedKind(_) | Query::StatusSchema { .. }, _) => {
                kinds.contains("CustomResourceDefinition")
            }
            (Query::Render(job), Answer::Rendered(Ok(rendered))) => {
                rendered.stored.as_ref().is_some_and(|name| {
                    forgot_all || has(&ObjectId::new("", "Secret", &job.context.namespace, name))
                })
            }
            _ => false,
        });
    }
}

fn count(conflicts: &mut HashMap<ActionId, u32>, action: &ActionId) -> u32 {
    let count = conflicts.entry(action.clone()).or_default();
    *count += 1;
    *count
}

#[cfg(test)]
mod tests {
    use kadenz_object::Target;

    use super::*;

    #[test]
    fn a_write_unsettles_only_the_answers_that_it_touches() {
        let (web, db) =
            (Target::core("ConfigMap", "n", "web"), Target::core("ConfigMap", "n", "db"));
        let list = |kind: &str| Query::List {
            api_version: "v1".into(),
            kind: kind.into(),
            namespace: "n".into(),
        };
        let child = Query::Instance { namespace: "n".into(), name: "c".into(), sure: false };
        let table = [
            (Query::Object(web.clone()), false),
            (Query::Content(web.clone()), false),
            (Query::Object(db), true),
            (list("ConfigMap"), false),
            (list("Service"), true),
            (child, false),
            (Query::NamedKind("cm".into()), true),
        ];
        let mut knowledge = Knowledge::default();
        knowledge
            .answers
            .extend(table.iter().map(|(query, _)| (query.clone(), Answer::Flag(true))));
        knowledge.drop_touched(
            &[Touch::Object(web.id), Touch::Object(ObjectId::instance("n", "c"))].into(),
        );
        for (query, stands) in table {
            assert_eq!(knowledge.answer(&query).is_some(), stands, "{query:?}");
        }
    }
}
