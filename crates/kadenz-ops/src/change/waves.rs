//! Changing many clusters in waves, as an environment lists them.

use kadenz_object::Problem;
use kadenz_package::Environment;

use super::options::{RunOptions, Wait};
use super::outcome::{Conclusion, Outcome};
use super::request::Change;
use crate::error::Refusal;
use crate::{Cluster, Result};

/// The environment's contexts, wave by wave: all of them, or those that are `asked` for.
/// `None` if it names none, and so leaves the choice to the user.
pub fn waves_of(
    environment: &Environment,
    asked: &[String],
) -> Result<Option<Vec<Vec<String>>>, Problem> {
    let all = environment.waves.concat();
    if let Some(other) = asked.iter().find(|it| !all.is_empty() && !all.contains(it)) {
        let (name, all) = (&environment.name, all.join(", "));
        let problem = environment
            .waves_place
            .problem(format!("environment {name} is for {all}, not for the context {other}"));
        return Err(problem.hint("leave out --context, or choose another --env"));
    }

    let mut waves = environment.waves.clone();
    waves.iter_mut().for_each(|wave| wave.retain(|it| asked.is_empty() || asked.contains(it)));
    waves.retain(|wave| !wave.is_empty());
    Ok(Some(waves).filter(|waves| !waves.is_empty()))
}

impl Change {
    /// As [`run_in_all`](Self::run_in_all) for each wave in turn. A wave starts once the one before
    /// it has succeeded in every cluster. The outcomes are in the order of the clusters.
    pub async fn run_in_waves(
        &self,
        waves: &[Vec<Cluster>],
        options: &RunOptions,
    ) -> Result<Vec<Outcome>> {
        let mut options = options.clone();
        if waves.len() > 1 {
            if options.wait == Wait::Never {
                return Err(Refusal::NoWaitInWaves.into());
            }
            options.wait = Wait::UntilSettled;
        }

        let mut outcomes = Vec::<Outcome>::new();
        for wave in waves {
            if options.dry_run || outcomes.iter().all(|outcome| outcome.result.is_ok()) {
                outcomes.extend(self.run_in_all(wave, &options).await?);
            } else {
                outcomes.extend(
                    wave.iter().map(|it| Outcome::new(it.context(), Ok(Conclusion::NotStarted))),
                );
            }
        }
        Ok(outcomes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn contexts_narrow_the_waves_and_a_foreign_one_is_refused() {
        let list = |names: &str| names.split_whitespace().map(String::from).collect::<Vec<_>>();
        let prod =
            Environment { waves: vec![list("canary"), list("eu us")], ..Environment::default() };

        assert_eq!(waves_of(&prod, &[]).unwrap().unwrap(), prod.waves);
        assert_eq!(waves_of(&prod, &list("us")).unwrap().unwrap(), [list("us")]);
        assert!(waves_of(&prod, &list("us dev")).is_err());
        assert_eq!(waves_of(&Environment::default(), &list("dev")).unwrap(), None);
    }
}
