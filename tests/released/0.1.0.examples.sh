# The commands of the manual of 0.1.0, as they stood.

nbstore import mail --dry-run
nbstore import mail
nbstore import ham=mail/ham spam=mail/spam
nbstore learn spam new/offer.eml
nbstore learn ham < new/meeting.eml
nbstore forget new/offer.eml new/meeting.eml

nbstore classify new
nbstore classify --json new/offer.eml
nbstore classify --text "cheap pills" --method fisher --explain
nbstore filter < new/offer.eml

nbstore stats
nbstore top spam --limit 5
nbstore sql "SELECT * FROM counts WHERE feature = 'meeting'" --csv
nbstore config alpha=0.5 threshold.weighted.spam=3
nbstore config --reset alpha

nbstore check
nbstore dump > backup.jsonl
nbstore load backup.jsonl --model restored
nbstore expire --keep 10 --model restored
nbstore category list
nbstore category rename spam junk --model restored
nbstore category merge junk ham --model restored
nbstore category delete ham --yes --model restored
nbstore model copy default alice
nbstore model rename alice bob
nbstore model delete restored --yes
nbstore model list
nbstore upgrade
